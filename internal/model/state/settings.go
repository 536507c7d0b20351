package state

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cked/cked"
)

// Author says who changes a setting, as they stated it, and when.
type Author struct {
	At time.Time `json:"at"`
	By string    `json:"by"`
}

// Pause stops all work until someone resumes it. It is apart from each queue's own switch.
type Pause struct {
	Author
	Reason string `json:"reason,omitempty"`
}

// String completes "paused".
func (p *Pause) String() string {
	text := "by " + p.By + " at " + p.At.UTC().Format(time.RFC3339)
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}

// Stopped reports whether someone has stopped a queue's work, by a pause or by the queue's own
// switch. Whatever starts or feeds such work asks this.
func (s *State) Stopped(queue cked.Queue) bool { return s.Pause != nil || s.Paused[queue] }

// ClusterFile is the file that the stored cluster is kept in step with.
type ClusterFile struct {
	Path string `json:"path"`
	// Host is the server that reads it.
	Host string `json:"host"`
	// Problem says why its present content has not been stored.
	Problem string `json:"problem,omitempty"`
}

func (f *ClusterFile) String() string { return f.Path + " on " + f.Host }

// ClusterUnreadable reports whether Cluster holds the defaults in place of what is stored.
func (s *State) ClusterUnreadable() bool {
	return slices.ContainsFunc(s.Problems, func(p Problem) bool { return p.Key == "cluster" })
}

// WithSettings returns the state as a run sees it that brings its own settings, or s if file is nil.
// What is declared about nodes stays as it is stored, so the file's node_selector can only narrow
// the stored one.
func (s *State) WithSettings(file *cked.Cluster) *State {
	if file == nil {
		return s
	}
	st, c := *s, *s.Cluster
	c.Decommission, c.Reboot, c.Repair, c.Procedures = file.Decommission, file.Reboot, file.Repair, file.Procedures
	c.NodeSelector = strings.Trim(strings.TrimSpace(c.NodeSelector)+","+strings.TrimSpace(file.NodeSelector), ",")
	st.Cluster = &c
	return &st
}

// SettingsDigest tells the settings of one run from those of another. It is empty for the stored ones.
func SettingsDigest(file *cked.Cluster) string {
	if file == nil {
		return ""
	}
	// A cluster that has been parsed can be encoded.
	data, _ := json.Marshal(New().WithSettings(file).Cluster)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
