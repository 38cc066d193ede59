package nimbus

import (
	"context"
	"errors"

	"github.com/galestream/gale/thriftapi"
)

func (d *daemon) Rebalance(context.Context, string, thriftapi.Rebalancing) error {
	return errors.New("this nimbus cannot rebalance")
}
