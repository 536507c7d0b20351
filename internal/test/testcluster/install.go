package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cked/cked/internal/test/testcluster/child"
)

// An Install is the built cked and ckecli, aimed at a cluster and at a state of their own.
type Install struct {
	// ConfigFile is always named, to keep the machine's own out. DataDir is empty with an outside etcd.
	ConfigFile, DataDir string
	// Dashboard is the address at which the next server is to serve its dashboard, if any.
	Dashboard string

	cluster  *Cluster
	bin, dir string
}

// Install prepares to run the programs in the folder bin. With no endpoints, the server embeds etcd.
func (c *Cluster) Install(bin string, endpoints ...string) (*Install, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return nil, err
	}
	for _, program := range []string{"cked", "ckecli"} {
		if _, err := exec.LookPath(filepath.Join(bin, program)); err != nil {
			return nil, fmt.Errorf("%w; run `make build`", err)
		}
	}
	dir, err := os.MkdirTemp(c.dir, "cked")
	if err != nil {
		return nil, err
	}
	i := &Install{ConfigFile: filepath.Join(dir, "config.yml"), cluster: c, bin: bin, dir: dir}
	if len(endpoints) == 0 {
		i.DataDir = filepath.Join(dir, "data")
	}
	config, err := json.Marshal(map[string][]string{"endpoints": append([]string{}, endpoints...)})
	if err != nil {
		return nil, err
	}
	return i, os.WriteFile(i.ConfigFile, config, 0o600)
}

// Serve starts a server that acts as user and lasts as long as the cluster, and returns once some
// server leads. If it ends unasked, failed is told why.
func (i *Install) Serve(ctx context.Context, user string, failed func(error)) (*child.Process, error) {
	kubeconfig, err := i.cluster.AdminKubeconfigFor(user)
	if err != nil {
		return nil, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	cmd := i.command(context.WithoutCancel(ctx), "cked", kubeconfig, []string{"--http=", "--dashboard=" + i.Dashboard})
	server, err := child.Start(cmd, filepath.Join(i.dir, user+".log"), func(err error) {
		abort(err)
		failed(err)
	})
	if err != nil {
		return nil, err
	}
	i.cluster.untilReset.add(server.Kill)
	err = Poll(ctx, "a server to lead", func() error {
		_, err := i.Ckecli(ctx, "status")
		return err
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return server, nil
}

// Command prepares a run of ckecli as AdminUser.
func (i *Install) Command(ctx context.Context, args ...string) *exec.Cmd {
	return i.command(ctx, "ckecli", i.cluster.Kubeconfig, args)
}

// Ckecli runs ckecli as AdminUser, and returns what it printed.
func (i *Install) Ckecli(ctx context.Context, args ...string) ([]byte, error) {
	return Output(i.Command(ctx, args...))
}

// SetCluster stores a cluster.yml.
func (i *Install) SetCluster(ctx context.Context, yml []byte) error {
	file := filepath.Join(i.dir, "cluster.yml")
	if err := os.WriteFile(file, yml, 0o600); err != nil {
		return err
	}
	_, err := i.Ckecli(ctx, "cluster", "set", "--yes", file)
	return err
}

func (i *Install) command(ctx context.Context, program, kubeconfig string, args []string) *exec.Cmd {
	flags := []string{"--config=" + i.ConfigFile, "--kubeconfig=" + kubeconfig}
	if i.DataDir != "" {
		flags = append(flags, "--data-dir="+i.DataDir)
	}
	return exec.CommandContext(ctx, filepath.Join(i.bin, program), slices.Concat(flags, args)...)
}

// Output runs a command and returns its standard output. An error holds the end of all that it printed.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%.300s: %w\n%s", strings.Join(cmd.Args, " "), err, child.Tail(slices.Concat(stdout.Bytes(), stderr.Bytes())))
	}
	return stdout.Bytes(), nil
}
