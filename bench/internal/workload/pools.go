package workload

const (
	poolSize     = 1024
	hotChannels  = 4
	coldChannels = 10_000
)

// Events take their texts from pools, so that making one costs no more than a look-up. The lengths are Nexmark's.
var (
	states        = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	names         = texts(1, 99, 9, 14)
	emails        = texts(2, poolSize, 11, 15)
	cards         = texts(3, poolSize, 19, 19)
	cities        = texts(4, 10, 4, 13)
	personExtras  = texts(5, poolSize, 111, 166)
	items         = texts(6, poolSize, 3, 19)
	descriptions  = texts(7, poolSize, 3, 99)
	auctionExtras = texts(8, poolSize, 312, 467)
	channels      = texts(9, hotChannels+coldChannels, 6, 12)
	urls          = texts(10, hotChannels+coldChannels, 52, 76)
	bidExtras     = texts(11, poolSize, 54, 81)

	priceSteps = geometricPrices()
)

func texts(seed uint64, count int, shortest, longest int64) []string {
	pool := make([]string, count)
	for i := range pool {
		random := mix(seed<<32 + uint64(i))
		letters := make([]byte, shortest+pick(random, 0, longest-shortest+1))
		for j := range letters {
			random = mix(random)
			letters[j] = byte('a' + pick(random, 0, 26))
		}
		pool[i] = string(letters)
	}
	return pool
}

// geometricPrices only multiplies, because a power function may round differently in Java.
func geometricPrices() (steps [poolSize + 1]int64) {
	const growth = 1.013583 // the 1024th root of a million
	price := 100.0
	for i := range steps {
		steps[i] = int64(price)
		price *= growth
	}
	return steps
}
