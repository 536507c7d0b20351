package op

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/sabakan"
)

// WriteBack sets the machine of an entry to RETIRING or RETIRED in sabakan, and notes that on the
// entry, so that it is not done again once the machine is back in service.
func WriteBack(e *cked.Entry, client sabakan.Client, state inventory.State) cked.Operator {
	serial := e.Asset.Serial
	return newOperator("write-back", e.Node, cked.Command{Name: "set-machine-state", Target: serial + " " + string(state)},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			outcome := fmt.Sprintf("machine %s is %s in sabakan", serial, state)
			err := client.SetState(ctx, serial, state)
			deleted := errors.Is(err, sabakan.ErrNotFound)
			if deleted {
				outcome = fmt.Sprintf("machine %s is no longer in sabakan", serial)
			} else if err != nil {
				return err
			}
			// This is the time from which sabakan's replies show it, not that of the decision.
			event := cked.Event{At: time.Now(), Kind: cked.EventStep, Message: outcome}
			return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) {
				e.Asset.Retiring, e.Asset.Retired = true, deleted || state == inventory.Retired
				e.Note(event)
			})
		})
}
