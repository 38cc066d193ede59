package thriftapi

import (
	"context"
	"io"
	"time"

	"github.com/galestream/gale/internal/config"
)

// DownloadFrom is [Client.Download] from the nimbus at address, whether or not it leads.
func DownloadFrom(ctx context.Context, conf config.Config, address, key string, w io.Writer) error {
	dialing, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	conn, err := connect(dialing, address)
	if err != nil {
		return err
	}
	c := &Client{conf: conf, turn: make(chan struct{}, 1), conn: conn, used: time.Now()}
	defer c.Close()
	return c.Download(ctx, key, w)
}
