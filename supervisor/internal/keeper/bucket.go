package keeper

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/vault"
)

// A bucket is a shelf in S3, with each file at {prefix}{name}/{id}/{file}.
type bucket struct {
	client *minio.Client
	name   string
	// prefix is empty, or ends with a slash.
	prefix string
}

func openBucket(conf config.Config, name, path string) (shelf, error) {
	endpoint, err := url.Parse(config.StateS3Endpoint.Get(conf))
	if err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("%s is in S3, so set %s to its server, as https://HOST or http://HOST:PORT",
			config.StateURL.Name, config.StateS3Endpoint.Name)
	}
	keys := keysFile(config.StateS3Credentials.Get(conf))
	if _, err := keys.Retrieve(); err != nil {
		return nil, err
	}
	isSecure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(isSecure)
	if err != nil {
		return nil, err
	}
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return network.Dial(ctx, address) }
	// Callers try again by themselves, and should hear at once why a call failed.
	options := &minio.Options{
		Creds: credentials.New(keys), Secure: isSecure, Region: config.StateS3Region.Get(conf), Transport: transport, MaxRetries: 1,
	}
	client, err := minio.New(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.StateS3Endpoint.Name, err)
	}
	b := bucket{client: client, name: name}
	if prefix := strings.Trim(path, "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	return b, nil
}

func (b bucket) key(state vault.State, name string) string {
	if state == topOfShelf {
		return b.prefix + name
	}
	return b.prefix + state.Name + "/" + state.ID + "/" + name
}

// put makes one request, which S3 applies whole or not at all, and which leaves no parts behind.
func (b bucket) put(ctx context.Context, state vault.State, f manifest.File, content io.Reader) error {
	options := minio.PutObjectOptions{DisableMultipart: true}
	_, err := b.client.PutObject(ctx, b.name, b.key(state, f.Name), vault.Checked(content, f), f.Size, options)
	return err
}

func (bucket) sync(vault.State, string) error { return nil }

func (b bucket) open(ctx context.Context, state vault.State, name string) (io.ReadSeekCloser, error) {
	object, err := b.client.GetObject(ctx, b.name, b.key(state, name), minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	_, err = object.Stat()
	if err == nil {
		return object, nil
	}
	_ = object.Close()
	if minio.ToErrorResponse(err).Code == "NoSuchKey" {
		return nil, fs.ErrNotExist
	}
	return nil, err
}

func (b bucket) list(ctx context.Context, state vault.State) ([]vault.Held, error) {
	all, err := b.listBelow(ctx, b.key(state, ""))
	return append([]vault.Held{}, all[state]...), err
}

func (b bucket) listAll(ctx context.Context) (map[vault.State][]vault.Held, error) {
	return b.listBelow(ctx, b.prefix)
}

func (b bucket) listBelow(ctx context.Context, prefix string) (map[vault.State][]vault.Held, error) {
	all := map[vault.State][]vault.Held{}
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		parts := strings.Split(strings.TrimPrefix(object.Key, b.prefix), "/")
		if len(parts) != 3 {
			continue
		}
		state := vault.State{Name: parts[0], ID: parts[1]}
		if state.Check() == nil && vault.CheckName(parts[2]) == nil {
			all[state] = append(all[state], vault.Held{Name: parts[2], Size: object.Size})
		}
	}
	return all, ctx.Err()
}

func (b bucket) remove(ctx context.Context, state vault.State, name string) error {
	return b.client.RemoveObject(ctx, b.name, b.key(state, name), minio.RemoveObjectOptions{})
}

func (bucket) tidy(vault.State, bool) {}
