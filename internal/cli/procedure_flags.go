package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cked/cked"
)

// procedureFlags registers the flags that say what is done to a drained node.
func procedureFlags(cmd *cobra.Command, order *cked.MaintenanceOrder) {
	cmd.Flags().Func("procedure", "run the procedure of cluster.yml that has this `name`, and then give the node back", func(name string) error {
		if order.Procedure = name; name == "" {
			return errors.New("give the name of one of cluster.yml's procedures")
		}
		return nil
	})
	cmd.Flags().Func("param", "give the procedure and the hooks `KEY=VALUE` as $CKED_PARAM_KEY; it may be repeated, and is not kept secret", func(pair string) error {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return errors.New("use KEY=VALUE, such as version=6.12")
		}
		if earlier, given := order.Params[key]; given && earlier != value {
			return fmt.Errorf("%s has another value already; give it once", key)
		}
		if order.Params == nil {
			order.Params = map[string]string{}
		}
		order.Params[key] = value
		return nil
	})
}
