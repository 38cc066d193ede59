package main

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestDevHasADRPCServer(t *testing.T) {
	u := newUser(t)
	dev := u.storm("dev", "--supervisors", "1", "-c", "drpc.port=0", "-c", "drpc.invocations.port=0", "-c", "drpc.http.port=0")
	dev.Await(ready)
	dev.Await("Ctrl-C stops")
	ports := regexp.MustCompile(`DRPC is at http://127.0.0.1:(\d+)/drpc/FUNCTION and (drpc.port=\d+)`).FindStringSubmatch(dev.Stdout())
	if ports == nil {
		t.Fatalf("storm dev printed:\n%s", dev.Stdout())
	}
	u.storm("drpc-client", "-c", ports[2], "nobody", "x").Expect(1, `no active topology serves the function "nobody"`)
	port, err := strconv.Atoi(ports[1])
	must(t, err)
	if status, body := testenv.Get(t, port, "/drpc/nobody/x"); status != http.StatusNotFound || !strings.Contains(body, "FAILED_REQUEST") {
		t.Errorf("got %d %s", status, body)
	}
}
