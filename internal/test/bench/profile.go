package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/cked/cked/internal/test/testcluster"
)

// buildForProfile puts into a folder programs whose server can write a CPU profile.
func buildForProfile(ctx context.Context, dir string) error {
	const programs = "github.com/cked/cked/cmd/..."
	_, err := testcluster.Output(exec.CommandContext(ctx, "go", "build", "-tags=profile", "-o", dir+string(filepath.Separator), programs))
	return err
}

var word = regexp.MustCompile(`[a-z0-9]+`)

// profilePath returns where the files of a trial go, but for their extension, or nothing if none are wanted.
func (o options) profilePath(r row, t *trial) string {
	if o.profile == "" {
		return ""
	}
	return filepath.Join(o.profile, strings.Join(word.FindAllString(strings.ToLower(r.title+" "+t.name), -1), "-"))
}

// restartProfile has the server's CPU profile, if one is wanted, cover only what follows.
func (b *bed) restartProfile() error {
	if b.profile == "" {
		return nil
	}
	return syscall.Kill(b.server.PID(), syscall.SIGUSR1)
}

// saveProfile ends the server, which completes its profile, and lists the requests if they were audited.
func (b *bed) saveProfile() error {
	if b.server != nil {
		b.server.End(syscall.SIGUSR2)
	}
	if !b.audited {
		return nil
	}
	requests, err := b.Audit()
	if err != nil {
		return err
	}
	var list []byte
	for _, e := range requests {
		list = fmt.Appendln(list, e.Time.Format("15:04:05.000"), e)
	}
	return os.WriteFile(b.profile+".requests", list, 0o644)
}
