package cli

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/text/phrase"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Back up all that cked keeps in etcd, or move it to another etcd", a.stateExportCommand(), a.stateImportCommand())
}

func (a *app) stateExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export",
		Short:   "Print the settings, entries and history as one JSON file; the server need not be running",
		Example: "  ckecli state export > cked-state.json",
		Args:    exactly(0),
		RunE:    a.unopened(func(s *session, _ []string) error { return exportState(s) }),
	}
}

func exportState(s *session) error {
	if err := openStore(s, failIfMissing); err != nil {
		return err
	}
	backup, err := s.store.Export(s.ctx)
	if err != nil {
		return err
	}
	s.leave()
	// Such a file would take the place of a good backup, and restore nothing.
	if len(backup) == 0 {
		return errors.New("there is no state to export; check --config and --data-dir")
	}
	if _, err := backup.State(); err != nil {
		fmt.Fprintf(s.err, "These values are exported as they are, and must be corrected or removed before an import:\n%v\n", err)
	}
	var file bytes.Buffer
	if err := backup.Write(&file); err != nil {
		return err
	}
	if err := bounded.Backup.CheckJSON(file.Bytes()); err != nil {
		fmt.Fprintf(s.err, "This export is %v, so an import would refuse it whole. Keep a snapshot of etcd as well.\n", err)
	}
	_, err = s.out.Write(file.Bytes())
	return err
}

func (a *app) stateImportCommand() *cobra.Command {
	var yes, disable bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store an exported state where there is none yet; the server need not be running",
		Long: `Store an exported state where there is none yet. The whole file is checked first, and no server
sees a part of it.

An entry that was open at the export carries on only if its Node still bears its marks. Any other
may have been cancelled or finished since, so it is held: it loses its waivers, and nothing runs
for it until you approve it. A node that the imported node list would retire is held too.`,
		Example: `  ckecli --config outside-etcd.yml state import cked-state.json
  ckecli state import --disable - < cked-state.json`,
		Args: exactly(1),
	}
	yesFlag(cmd, &yes)
	cmd.Flags().BoolVar(&disable, "disable", false, "disable every queue, so that nothing moves until you enable it")
	cmd.RunE = a.unopened(func(s *session, args []string) error {
		backup, err := readBackup(s, args[0])
		if err != nil {
			return err
		}
		if disable {
			backup.Disable()
		}
		return importState(s, backup, !yes && s.interactive())
	})
	return cmd
}

func readBackup(s *session, path string) (storage.Backup, error) {
	data, name, err := clusterfile.Read(path, s.in, bounded.Backup)
	if err != nil {
		return nil, err
	}
	backup, err := storage.ReadBackup(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return backup, nil
}

const restoreRule = "Those whose Node still bears their marks carry on, and the others are held for approval."

func importState(s *session, backup storage.Backup, ask bool) error {
	st, err := backup.State()
	if err != nil {
		return fmt.Errorf("nothing was imported, because of these values in the file:\n%w", err)
	}
	var resumed table
	for _, e := range open(st.Entries) {
		status := string(e.Status)
		if st.Stopped(e.Queue) {
			status += ", in a paused queue"
		}
		resumed.add(e.Node, string(e.Queue), status)
	}
	if ask && len(resumed) > 0 {
		section(s.prompter(), "Open entries", resumed)
		if err := s.confirm("Import them? " + restoreRule); err != nil {
			return err
		}
	}
	if err := openStore(s, createIfMissing); err != nil {
		return err
	}
	if err := s.store.Import(s.ctx, backup); err != nil {
		return err
	}
	if s.say("Imported %s.", phrase.Count(len(backup), "key")); !ask {
		section(s.speech(), "Open entries", resumed)
	}
	if !ask && len(resumed) > 0 {
		s.say("\n%s", restoreRule)
	}
	return nil
}
