package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

// actions are the queues that `plan` can suppose a request to.
var actions = []string{string(cked.Decommissions), string(cked.Reboots), string(cked.Maintenances)}

// action is the value of --action.
type action cked.Queue

func (a *action) String() string { return string(*a) }
func (a *action) Type() string   { return "action" }

func (a *action) Set(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(actions, word) {
		return errors.New(didYouMean(word, actions, "use "+"decommission, reboot or maintenance"))
	}
	*a = action(word)
	return nil
}

// actionFlag lets a command choose the queue of its request.
func actionFlag(cmd *cobra.Command, r *request) {
	cmd.Flags().Var((*action)(&r.Queue), "action", "what is done to the nodes: "+"decommission, reboot or maintenance")
	_ = cmd.RegisterFlagCompletionFunc("action", cobra.FixedCompletions(actions, cobra.ShellCompDirectiveNoFileComp))
}

// checkAction refuses the flags that mean nothing to the request's queue.
func (r *request) checkAction() error {
	if r.Queue != cked.Decommissions && (r.KeepNode || r.PoweredOff) {
		return fmt.Errorf("--keep-node and --powered-off are for a decommission; leave them out with --action %s", r.Queue)
	}
	if order := r.Maintenance; r.Queue != cked.Maintenances && (order.Procedure != "" || order.Params != nil || !order.Until.IsZero()) {
		return errors.New("--procedure, --param and --until are for a maintenance; add --action maintenance")
	}
	return r.SuitQueue(r.Queue)
}
