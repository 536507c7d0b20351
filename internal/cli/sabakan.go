package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/sabakan"
)

func (a *app) sabakanCommand() *cobra.Command {
	return group("sabakan", "Have sabakan's machines and a template make cluster.yml", slices.Concat(
		a.sabakanURLCommands(), a.templateCommands(), a.searchCommands(state.Sabakan, "the sabakan integration"))...)
}

func (a *app) autoRepairCommand() *cobra.Command {
	return group("auto-repair", "Queue repairs of the machines that sabakan reports as ailing", a.searchCommands(state.AutoRepair, "auto-repair")...)
}

func (a *app) sabakanURLCommands() []*cobra.Command {
	set := &cobra.Command{
		Use:     "set-url URL",
		Short:   "Store where sabakan is",
		Example: "  ckecli sabakan set-url http://10.69.0.3:10080",
		Args:    exactly(1),
		RunE: a.run(func(s *session, args []string) error {
			url, err := sabakan.ParseURL(args[0])
			if err != nil {
				return err
			}
			return s.store.SetSabakanURL(s.ctx, authorOf(s), s.state, url)
		}),
	}
	get := &cobra.Command{
		Use:     "get-url",
		Short:   "Print where sabakan is",
		Example: "  ckecli sabakan get-url",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if err := s.readable("sabakan/url"); err != nil {
				return err
			}
			url := string(s.state.Sabakan.URL)
			if url == "" {
				return errors.New("no URL is stored; store one with `ckecli sabakan set-url`")
			}
			return render(s, url, func() { fmt.Fprintln(s.out, url) })
		}),
	}
	return []*cobra.Command{set, get}
}

func (a *app) templateCommands() []*cobra.Command {
	set := &cobra.Command{
		Use:     "set-template FILE",
		Short:   "Store the cluster.yml whose nodes stand for kinds of machine",
		Example: "  ckecli sabakan set-template template.yml",
		Args:    exactly(1),
		RunE: a.runOnFile(bounded.Document, func(s *session, args []string) error {
			template, err := s.readCluster(args[0], clusterfile.Parser.Template)
			if err != nil {
				return err
			}
			return s.store.SetTemplate(s.ctx, authorOf(s), s.state, template)
		}),
	}
	get := &cobra.Command{
		Use:     "get-template",
		Short:   "Print the stored template",
		Example: "  ckecli sabakan get-template > template.yml",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if err := s.readable("sabakan/template"); err != nil {
				return err
			}
			if s.state.Sabakan.Template == nil {
				return errors.New("no template is stored; store one with `ckecli sabakan set-template`")
			}
			return printCluster(s, s.state.Sabakan.Template)
		}),
	}
	return []*cobra.Command{a.withParserFlags(set), get}
}

// searchCommands returns the commands that both searches of sabakan have.
func (a *app) searchCommands(source state.Inventory, what string) []*cobra.Command {
	parent := string(source)
	set := &cobra.Command{
		Use:     "set-variables FILE",
		Short:   `Store the JSON "having" and "notHaving" that select the machines`,
		Example: "  ckecli " + parent + " set-variables variables.json",
		Args:    exactly(1),
		RunE: a.runOnFile(bounded.Config, func(s *session, args []string) error {
			data, name, err := s.readFile(args[0], bounded.Config)
			if err != nil {
				return err
			}
			var variables inventory.Variables
			if data, err = clusterfile.Text(data); err == nil {
				variables, err = inventory.ParseVariables(data)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return s.store.SetSearchVariables(s.ctx, authorOf(s), source, variables)
		}),
	}
	get := &cobra.Command{
		Use:     "get-variables",
		Short:   "Print the stored variables, or the defaults if none are stored",
		Example: "  ckecli " + parent + " get-variables > variables.json",
		Args:    exactly(0),
		RunE: a.run(func(s *session, _ []string) error {
			if err := s.readable(parent + "/query-variables"); err != nil {
				return err
			}
			// They make no table, and JSON is what set-variables takes.
			if !s.structured() {
				s.format = asJSON
			}
			return render(s, s.state.Sabakan.Search(source).Variables, nil)
		}),
	}
	return append([]*cobra.Command{set, get}, a.switchCommands(parent, what,
		func(s *session) bool { return s.state.Sabakan.Search(source).Disabled },
		func(s *session, disabled bool) error {
			switch settings := s.state.Sabakan; {
			case disabled:
			case settings.URL == "":
				fmt.Fprintf(s.err, "Note that %s does nothing until `ckecli sabakan set-url` has stored where sabakan is.\n", what)
			case source == state.Sabakan && settings.Template == nil:
				fmt.Fprintf(s.err, "Note that %s does nothing until `ckecli sabakan set-template` has stored a template.\n", what)
			}
			return s.store.SetSearchDisabled(s.ctx, authorOf(s), s.state, source, disabled)
		})...)
}
