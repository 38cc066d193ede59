package handshake

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
)

func shake(t *testing.T, dialSecret string, accept bool) (asked bool, dialErr, admitErr error) {
	near, far := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer far.Close()
		admitErr = Admit(t.Context(), far, []byte("secret"), func(from, to Identity) bool {
			asked = from == Identity{1, 2} && to == Identity{3, 4}
			return accept
		})
	}()
	dialErr = Introduce(t.Context(), near, []byte(dialSecret), Identity{1, 2}, Identity{3, 4})
	<-done
	return asked, dialErr, admitErr
}

func TestTheHandshakeNeedsTheSecretAndACurrentIdentity(t *testing.T) {
	for _, c := range []struct {
		secret        string
		accept, asked bool
		want          error
	}{{"secret", true, true, nil}, {"secret", false, true, ErrRefused}, {"other", true, false, errStranger}} {
		asked, dialErr, admitErr := shake(t, c.secret, c.accept)
		if !errors.Is(dialErr, c.want) || !errors.Is(admitErr, c.want) || asked != c.asked {
			t.Errorf("%+v: the dialler got %v, the listener %v, and it asked: %v", c, dialErr, admitErr, asked)
		}
	}
}

func TestASilentStrangerIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, far := net.Pipe()
		if err := Admit(t.Context(), far, nil, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
