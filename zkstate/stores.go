package zkstate

import (
	"context"
	"slices"
)

// storesDir has an empty znode for each token with which this cluster has marked a shared store of state as its own.
const storesDir = "stores"

// AddStoreToken records that a store with this token is the cluster's. It may be repeated.
func (c *Client) AddStoreToken(ctx context.Context, token string) error {
	isKnown, err := c.HasStoreToken(ctx, token)
	if err != nil || isKnown {
		return err
	}
	l, err := c.awaitLink(ctx)
	if err != nil {
		return err
	}
	return l.ensure(ctx, l.paths.of(storesDir, token))
}

// HasStoreToken reports whether any node has finished [Client.AddStoreToken] with the token.
func (c *Client) HasStoreToken(ctx context.Context, token string) (bool, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return false, err
	}
	if err := l.sync(ctx); err != nil {
		return false, err
	}
	tokens, err := l.children(ctx, l.paths.of(storesDir))
	return slices.Contains(tokens, escape(token)), err
}
