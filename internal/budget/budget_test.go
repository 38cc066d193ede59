package budget

import (
	"math/rand/v2"
	"testing"
)

const (
	workerBytes = 1 << 20
	step        = 16
)

func fill(a *Account) int64 {
	for !a.Full() {
		a.Add(step)
	}
	return a.Used()
}

func TestAnAccountThatIsAloneGetsItsShare(t *testing.T) {
	for _, share := range []Share{Half, Quarter, Eighth} {
		want := int64(share * workerBytes)
		if got := fill(New(workerBytes).Open(share)); got < want || got > want+step {
			t.Errorf("a share of %v holds %d bytes; want %d", share, got, want)
		}
	}
}

func TestAccountsTogetherStayWithinThePool(t *testing.T) {
	const accounts = 50
	random := rand.New(rand.NewPCG(1, 2))
	b := New(workerBytes)
	var total int64
	for range accounts {
		held := fill(b.Open([]Share{Half, Quarter, Eighth}[random.IntN(3)]))
		if held == 0 {
			t.Fatal("a newcomer found no room")
		}
		total += held
	}
	if total > workerBytes*3/4+accounts*step {
		t.Errorf("the accounts hold %d of %d bytes", total, workerBytes)
	}
}

func TestAClosedAccountHoldsNothing(t *testing.T) {
	b := New(workerBytes)
	first := b.Open(Half)
	alone := fill(first)
	first.Close()
	first.Add(-alone)
	if got := fill(b.Open(Half)); got != alone {
		t.Errorf("the next account holds %d bytes; want %d", got, alone)
	}
}
