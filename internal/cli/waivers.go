package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// waivers is the flags that change how an entry is drained, for as long as it is open.
type waivers struct {
	allow             reasons
	surge, poweredOff bool
	// consent is what a prompt has listed, once the answer was yes.
	consent consent
}

func (w *waivers) register(cmd *cobra.Command) {
	w.registerAllow(cmd)
	cmd.Flags().BoolVar(&w.surge, "surge", false, "start each Deployment pod's replacement before evicting it")
	cmd.Flags().BoolVar(&w.poweredOff, "powered-off", false, "vouch that the machine of a node that is not Ready is powered off")
}

// registerAllow registers the one flag that reboots and repairs take too.
func (w *waivers) registerAllow(cmd *cobra.Command) {
	words := reasons(cked.WaivableReasons()).words()
	cmd.Flags().Var(&w.allow, "allow", "waive these blockers, on the record: "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// check refuses a word on power that the Node contradicts.
func (w *waivers) check(e *cked.Entry, node *corev1.Node) error {
	switch {
	case !w.poweredOff:
	case !e.Machine.Is(node):
		return fmt.Errorf("the Node of %s's entry is gone or replaced, so --powered-off has nothing to apply to; see `ckecli decommission show %s`", e.Node, e.Node)
	case cked.NotReadySpellOf(node) == nil:
		return fmt.Errorf("%s is Ready, so it is not known to be off; power it off, wait until it is NotReady, and try again", e.Node)
	}
	return nil
}

// apply puts the waivers on an entry that has passed check, and on its timeline.
func (w *waivers) apply(s *session, e *cked.Entry, node *corev1.Node) {
	fresh := slices.DeleteFunc(slices.Clone(w.allow), e.Allows)
	if len(fresh) > 0 {
		e.Allow = append(e.Allow, fresh...)
		e.Note(s.event(cked.EventWaived, fresh.String()))
	}
	w.consent.record(s, e)
	if w.surge && !e.Surge {
		e.Surge = true
		e.Note(s.event(cked.EventApproved, "surge"))
	}
	if w.poweredOff && e.Machine.Is(node) && !e.PoweredOff.Holds(node) {
		e.PoweredOff = cked.NotReadySpellOf(node)
		e.Note(s.event(cked.EventPoweredOff, "--powered-off"))
	}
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
		case reason == cked.ReasonPDB || reason == cked.ReasonQuorum:
			return fmt.Errorf("nothing waives %s; `ckecli decommission show NODE` says what would release it", reason)
		case !reason.Waivable():
			return fmt.Errorf("%q cannot be waived; %s", word, didYouMean(word, waivable.words(), "use "+waivable.String()))
		case !slices.Contains(*r, reason):
			*r = append(*r, reason)
		}
	}
	return nil
}
