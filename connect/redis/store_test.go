package redis_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/testenv"
)

func Example() {
	server, err := miniredis.Run() // in place of a real one
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client, _ := redis.Server{Address: server.Addr()}.Connect()
	defer client.Close()

	ctx, store := context.Background(), redis.NewStore(client, "words")
	for _, txid := range []int64{1, 2, 2, 1} {
		err := store.Add(ctx, txid, map[string]int64{"wind": 10})
		fmt.Println(txid, client.HGet(ctx, "words", "wind").Val(), errors.Is(err, redis.ErrBackwards))
	}
	// Output:
	// 1 10 false
	// 2 20 false
	// 2 20 false
	// 1 20 true
}

func TestATxidIsAddedOnceToEachFieldHoweverItIsSplit(t *testing.T) {
	server := miniredis.RunT(t)
	server.RequireUserAuth("gale", "force 8")
	t.Setenv("PASSWORD", "force 8")
	client, err := redis.Server{Address: server.Addr(), User: "gale", Password: "env:PASSWORD"}.Connect()
	testenv.Must(t, err)
	defer client.Close()
	store := redis.NewStore(client, "counts")

	server.HSet("counts", "c", "text")
	testenv.Must(t, store.Add(t.Context(), 7, map[string]int64{"a": 1}))
	if err := store.Add(t.Context(), 7, map[string]int64{"b": -2, "c": 3}); err == nil || !strings.Contains(err.Error(), "not an integer") {
		t.Fatalf("got %v", err)
	}
	server.HDel("counts", "c")
	testenv.Must(t, store.Add(t.Context(), 7, map[string]int64{"a": 1, "b": -2, "c": 3}))
	testenv.Must(t, store.Add(t.Context(), 8, nil))
	if err := store.Add(t.Context(), 7, map[string]int64{"d": 4}); !errors.Is(err, redis.ErrBackwards) {
		t.Errorf("got %v", err)
	}
	if got := fmt.Sprint(client.HGetAll(t.Context(), "counts").Val()); got != "map[a:1 b:-2 c:3]" {
		t.Errorf("got %s", got)
	}
}

func TestAVersion1StoreGoesOn(t *testing.T) {
	server := miniredis.RunT(t)
	server.HSet("counts", "a", "10", "b", "10")
	_, err := server.SetAdd("{counts}:applied", "a")
	testenv.Must(t, errors.Join(err, server.Set("{counts}:txid", "41")))
	client, err := redis.Server{Address: server.Addr()}.Connect()
	testenv.Must(t, err)
	defer client.Close()
	testenv.Must(t, redis.NewStore(client, "counts").Add(t.Context(), 41, map[string]int64{"a": 1, "b": 1}))
	if got := fmt.Sprint(client.HGetAll(t.Context(), "counts").Val()); got != "map[a:10 b:11]" {
		t.Errorf("got %s", got)
	}
}
