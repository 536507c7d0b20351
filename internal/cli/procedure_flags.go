package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

// procedureFlags registers the flags that choose a procedure and its parameters.
func procedureFlags(cmd *cobra.Command, order *cked.MaintenanceOrder) {
	cmd.Flags().StringVar(&order.Procedure, "procedure", "", "run the procedure of cluster.yml that has this `name` on each drained node")
	cmd.Flags().Func("param", "give the procedure `KEY=VALUE`, as CKED_PARAM_KEY; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("write it as KEY=VALUE, such as version=6.12")
		}
		if order.Params == nil {
			order.Params = map[string]string{}
		}
		order.Params[key] = value
		return nil
	})
}
