package keeper

import (
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/galestream/gale/internal/config"
)

// openShared returns the store at gale.state.url, or nil if that is not set.
func openShared(conf config.Config) (shelf, error) {
	text := config.StateURL.Get(conf)
	if text == "" {
		return nil, nil
	}
	// The errors do not quote the URL, in which somebody may have put a password.
	errForm := fmt.Errorf("%s must be file:///FOLDER or s3://BUCKET/PREFIX, with no password or query", config.StateURL.Name)
	location, err := url.Parse(text)
	if err != nil || location.User != nil || location.RawQuery != "" || location.Fragment != "" {
		return nil, errForm
	}
	switch {
	case location.Scheme == "file" && location.Host == "" && filepath.IsAbs(location.Path):
		return disk{root: filepath.Clean(location.Path), isMounted: true}, nil
	case location.Scheme == "s3" && location.Host != "":
		return openBucket(conf, location.Host, location.Path)
	}
	return nil, errForm
}
