package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/rules/requests"
)

func poweredOffFlag(cmd *cobra.Command, w *requests.Waivers) {
	cmd.Flags().BoolVar(&w.PoweredOff, "powered-off", false, "vouch that the machine of a node that is not Ready is powered off")
}

// allowFlag registers the flags that change how an entry of any queue is drained.
func allowFlag(cmd *cobra.Command, w *requests.Waivers) {
	cmd.Flags().BoolFunc("surge", "start each Deployment pod's replacement before evicting it; --surge=false surges none, not even a last replica", func(value string) (err error) {
		w.Surge, err = strconv.ParseBool(value)
		w.NoSurge = !w.Surge
		return err
	})
	words := reasons(cked.WaivableReasons()).words()
	cmd.Flags().Var((*reasons)(&w.Allow), "allow", "waive these blockers, on the record: "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// reasons is the value of --allow.
type reasons []cked.Reason

func (r reasons) words() []string {
	words := make([]string, len(r))
	for i, reason := range r {
		words[i] = string(reason)
	}
	return words
}

func (r reasons) String() string { return strings.Join(r.words(), ",") }
func (r reasons) Type() string   { return "reasons" }

func (r *reasons) Set(text string) error {
	waivable := reasons(cked.WaivableReasons())
	for word := range strings.SplitSeq(text, ",") {
		switch reason := cked.Reason(strings.ToLower(strings.TrimSpace(word))); {
		case reason == cked.ReasonPDB:
			return fmt.Errorf("nothing waives %s; the queue's `show NODE` says what would release it", reason)
		case !reason.Waivable():
			return fmt.Errorf("%q cannot be waived; %s", word, didYouMean(word, waivable.words(), "use "+waivable.String()))
		case !slices.Contains(*r, reason):
			*r = append(*r, reason)
		}
	}
	return nil
}
