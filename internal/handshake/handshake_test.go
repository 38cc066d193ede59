package handshake

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
)

func shake(t *testing.T, caller Caller, dialSecret string, accept bool) (asked bool, dialErr, admitErr error) {
	near, far := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer far.Close()
		admitErr = Admit(t.Context(), far, []byte("secret"), func(proved Caller) bool {
			asked = proved == caller
			return accept
		})
	}()
	dialErr = Introduce(t.Context(), near, []byte(dialSecret), caller)
	<-done
	return asked, dialErr, admitErr
}

func TestTheHandshakeNeedsTheSecretAndACurrentIdentity(t *testing.T) {
	for _, c := range []struct {
		secret        string
		accept, asked bool
		want          error
	}{{"secret", true, true, nil}, {"secret", false, true, ErrRefused}, {"other", true, false, errStranger}} {
		for _, caller := range []Caller{{From: Identity{1, 2}, To: Identity{3, 4}, Run: 5}, {IsSupervisor: true, To: Identity{3, 4}}} {
			asked, dialErr, admitErr := shake(t, caller, c.secret, c.accept)
			if !errors.Is(dialErr, c.want) || !errors.Is(admitErr, c.want) || asked != c.asked {
				t.Errorf("%+v as %+v: the caller got %v, the worker %v, and it asked: %v", c, caller, dialErr, admitErr, asked)
			}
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
