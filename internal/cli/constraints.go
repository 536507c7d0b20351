package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

func constraintFields(c *cked.Constraints) map[string]*int {
	return map[string]*int{
		"control-plane-count":                  &c.ControlPlaneCount,
		"minimum-workers-rate":                 &c.MinimumWorkersRate,
		"maximum-unreachable-nodes-for-reboot": &c.MaximumUnreachableNodesForReboot,
		"maximum-repair-queue-entries":         &c.MaximumRepairQueueEntries,
		"wait-seconds-to-repair-rebooting":     &c.WaitSecondsToRepairRebooting,
	}
}

func (a *app) constraintsCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(constraintFields(&cked.Constraints{})))
	set := &cobra.Command{
		Use:       "set NAME VALUE",
		Short:     "Set one constraint",
		Example:   "  ckecli constraints set control-plane-count 3",
		Args:      exactly(2),
		ValidArgs: names,
		RunE: a.run(func(s *session, args []string) error {
			if !slices.Contains(names, args[0]) {
				return fmt.Errorf("%q is not a constraint; %s", args[0], didYouMean(args[0], names, "use "+strings.Join(names, ", ")))
			}
			value, err := strconv.Atoi(args[1])
			if err != nil {
				return fmt.Errorf("%q is not a value for %s; use a whole number", args[1], args[0])
			}
			return s.retry(func() error {
				c := s.state.Constraints
				*constraintFields(&c)[args[0]] = value
				return s.store.SetConstraints(s.ctx, authorOf(s), s.state, c)
			})
		}),
	}
	show := &cobra.Command{
		Use:     "show",
		Short:   "Print all constraints",
		Example: "  ckecli constraints show",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if err := s.readable("constraints"); err != nil {
				return err
			}
			c := s.state.Constraints
			return render(s.asCKE(), c, func() {
				var t table
				for _, name := range names {
					t.add(name, strconv.Itoa(*constraintFields(&c)[name]))
				}
				t.print(s.out, "")
			})
		}),
	}
	return group("constraints", "Set or show CKE's cluster-wide limits", set, show)
}
