package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/text/phrase"
)

// rereadFileAfter is how often the leader reads its cluster file. Reading it by its path follows the
// symbolic links that a kubelet swaps, on any file system.
const rereadFileAfter = time.Second

// fileContent is one reading of the cluster file.
type fileContent struct{ text, failure string }

func readClusterFile(path string) fileContent {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	var data []byte
	if err == nil {
		data, _, err = clusterfile.Read(path, nil, bounded.Document)
	}
	if err != nil {
		return fileContent{failure: err.Error() + "; --cluster-file must name a cluster.yml that the server can read"}
	}
	return fileContent{text: string(data)}
}

func (s *Server) parseClusterFile(c fileContent) (*cked.Cluster, error) {
	if c.failure != "" {
		return nil, errors.New(c.failure)
	}
	return s.parser.Cluster(s.clusterFile, []byte(c.text))
}

// setClusterFile refuses a file that is bad from the start, while someone is there to see it.
func (s *Server) setClusterFile(path string, allowUnknownKeys bool) (err error) {
	if path == "" {
		return nil
	}
	if allowUnknownKeys {
		s.parser.OnUnknownKeys = func(warning string) { s.log.Warn("the cluster file has unknown keys", "keys", warning) }
	}
	if s.clusterFile, err = filepath.Abs(path); err != nil {
		return err
	}
	if _, err := s.parseClusterFile(readClusterFile(s.clusterFile)); err != nil {
		return fmt.Errorf("the server has not started, because of its --cluster-file:\n%w", err)
	}
	return nil
}

// followedFile is what a leader knows of its cluster file.
type followedFile struct {
	cluster *cked.Cluster
	// problem is why the file cannot be read, or has been refused.
	problem error
	// judged is what was stored when the file was last held against it.
	judged *storedCluster
}

type storedCluster struct {
	cluster   *cked.Cluster
	generated bool
}

// watchClusterFile reads the file, and then hands each new content to the loop.
func (t *term) watchClusterFile(ctx context.Context) {
	if t.clusterFile == "" {
		return
	}
	parse := func(content fileContent) (f followedFile) {
		f.cluster, f.problem = t.parseClusterFile(content)
		return f
	}
	taken := readClusterFile(t.clusterFile)
	t.file = parse(taken)
	t.background.Go(func() {
		for last := taken; delay.For(ctx, rereadFileAfter) == nil; {
			// A file that is being written in place would seem to have lost nodes, so it must read the same twice.
			content := readClusterFile(t.clusterFile)
			if content == last && content != taken {
				taken = content
				file := parse(content)
				select {
				case t.inbox <- func() { t.file = file }:
				case <-ctx.Done():
				}
			}
			last = content
		}
	})
}

// followClusterFile brings etcd in step with the file, or with there being none, and returns the
// state after that. It runs before each decision, so that none goes by settings which the file has replaced.
func (t *term) followClusterFile(ctx context.Context, st *state.State) (_ *state.State, err error) {
	if t.isOneCommand() {
		return st, nil
	}
	var want *state.ClusterFile
	if t.clusterFile != "" {
		if err := t.applyClusterFile(ctx, st); err != nil {
			return nil, err
		}
		want = &state.ClusterFile{Path: t.clusterFile, Host: t.name}
		if t.file.problem != nil {
			want.Problem = phrase.Clip(strings.ReplaceAll(t.file.problem.Error(), "\n", "; "))
		}
	}
	if !reflect.DeepEqual(want, st.ClusterFile) {
		if err := t.store.SetClusterFile(ctx, t.lease.Key, want); err != nil {
			return nil, err
		}
		if t.file.problem != nil {
			t.log.Error("the cluster file was not applied", "error", t.file.problem)
		}
	} else if want == nil {
		return st, nil
	}
	return t.mirror.State(ctx)
}

func (t *term) applyClusterFile(ctx context.Context, st *state.State) (err error) {
	f, stored := &t.file, storedCluster{st.Cluster, st.Sabakan.WritesCluster}
	if f.cluster == nil || f.judged != nil && *f.judged == stored {
		return nil
	}
	by := state.Author{At: time.Now(), By: t.clusterFile + " on " + t.name}
	if f.problem, err = t.store.ApplyClusterFile(ctx, t.lease.Key, by, st, f.cluster); err == nil {
		f.judged = &stored
	}
	return err
}

// runSettings lays the settings of one run over each state.
type runSettings struct {
	// stored is the cluster that merged was made from. A decision's cache holds for one pointer.
	stored, merged *cked.Cluster
}

func (r *runSettings) over(st *state.State, settings *cked.Cluster) *state.State {
	if settings == nil {
		return st
	}
	seen := st.WithSettings(settings)
	if r.stored != st.Cluster {
		r.stored, r.merged = st.Cluster, seen.Cluster
	}
	seen.Cluster = r.merged
	return seen
}
