package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
)

const (
	lookupsAtOnce    = 200
	maxCampaignBytes = 1024
)

// A lookup asks a web service for each ad's campaign. After an error the click is retried. It becomes a dead letter
// only if it keeps failing while others succeed.
type lookup struct {
	url    string
	client *http.Client
}

func (*lookup) Outputs() []topology.Stream { return topology.Fields("campaign", "time") }

func (l *lookup) Prepare(context.Context, *topology.Task) error {
	l.client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: lookupsAtOnce}}
	return nil
}

func (l *lookup) Execute(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url+"/"+url.PathEscape(in.String(0)), nil)
	if err != nil {
		return err
	}
	response, err := l.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	campaign, err := io.ReadAll(io.LimitReader(response.Body, maxCampaignBytes))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("looking up ad %q: %s", in.String(0), response.Status)
	}
	out.Emit(strings.TrimSpace(string(campaign)), in.Time(1))
	return nil
}

func (l *lookup) Cleanup(context.Context) error {
	l.client.CloseIdleConnections()
	return nil
}
