package workload

import "time"

// A Purchase is an event of the soak. Its user and its shop are busy for one second of event time, and never again.
type Purchase struct {
	User, Shop, Cents int64
	At                time.Time
}

// The shape of the purchases, and the windows that the soak's job puts them in.
const (
	PurchasesPerShop = 1000
	usersPerShop     = 100
	// PurchaseDisorder is how much older a purchase can be than an earlier one.
	PurchaseDisorder = 50 * time.Millisecond

	UserTumble = 700 * time.Millisecond
	// UserLength and ShopLength give windows of 2 and of 16 panes, which are stored in different ways.
	UserLength = 2 * time.Second
	UserSlide  = time.Second
	ShopLength = 4 * time.Second
	ShopSlide  = 250 * time.Millisecond
	// UserGap is longer than any pause between one user's purchases.
	UserGap = 2 * time.Second
)

// NthPurchase returns the same purchase for a number every time.
func NthPurchase(n int64) Purchase {
	const firstMillis = 1_700_000_000_000
	shop := n / PurchasesPerShop
	delay := n * 7919 % PurchaseDisorder.Milliseconds()
	return Purchase{
		User: shop*usersPerShop + n%usersPerShop, Shop: shop, Cents: 1 + n*31%997,
		At: time.UnixMilli(firstMillis + n - delay),
	}
}

// A Total is a row that the soak's job writes: what a user or a shop has spent up to a time.
type Total struct {
	Operator              string
	Key, EndMillis, Cents int64
}
