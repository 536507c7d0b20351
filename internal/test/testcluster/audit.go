package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
  - level: None
    users: ["system:apiserver", "` + systemUser + `"]
  - level: Request
    verbs: [create, update, patch, delete, deletecollection]
  - level: Metadata
`

// An AuditEvent is one request, as the API server logged it.
type AuditEvent struct {
	Time        time.Time // when it was received
	User        string
	Verb        string // get, list, watch, create, update, patch, delete or deletecollection
	Resource    string // empty for discovery and the like
	Subresource string
	Namespace   string
	Name        string
	URI         string          // with the query
	Code        int             // 0 if it is still being served
	Body        json.RawMessage // of a write; JSON however it was sent
}

func (e AuditEvent) String() string {
	return fmt.Sprintf("%s %s %s: %d", e.User, e.Verb, e.URI, e.Code)
}

// Audit returns this lease's requests in the order received, including all that had arrived before the call.
// Those of the control plane, the kubelets and Cluster's own methods are not logged.
func (c *Cluster) Audit() ([]AuditEvent, error) {
	if !c.opts.Audit {
		return nil, errors.New("this cluster keeps no audit log; set Options.Audit")
	}
	events, err := ReadAudit(c.auditLog(), c.auditFrom)
	received := len(events)
	// An outcome is logged just after it shows. The wait is short because a test's webhook may be holding a request.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for err == nil && ctx.Err() == nil && slices.ContainsFunc(events[:received], func(e AuditEvent) bool { return e.Code == 0 }) {
		time.Sleep(10 * time.Millisecond)
		events, err = ReadAudit(c.auditLog(), c.auditFrom)
	}
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return events[:received], nil
}

// An auditLine is one stage of a request: it is logged on arrival, and again with its response.
type auditLine struct {
	AuditID, Stage, Verb, RequestURI string
	RequestReceivedTimestamp         time.Time
	User                             struct{ Username string }
	ObjectRef                        struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus                   struct{ Code int }
	RequestObject                    json.RawMessage
}

// ReadAudit returns the requests that an API server's audit log holds after an offset.
func ReadAudit(file string, offset int64) ([]AuditEvent, error) {
	log, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	text, err := io.ReadAll(io.NewSectionReader(log, offset, math.MaxInt64-offset))
	if err != nil {
		return nil, err
	}
	var events []AuditEvent
	index := map[string]int{}
	for raw := range bytes.Lines(text) {
		var line auditLine
		if json.Unmarshal(raw, &line) != nil {
			continue // the first or last line, caught half written
		}
		if line.Stage == "RequestReceived" {
			index[line.AuditID] = len(events)
			events = append(events, AuditEvent{})
		}
		// A request that arrived under an earlier lease is not in the index.
		if i, ok := index[line.AuditID]; ok {
			ref := line.ObjectRef
			events[i] = AuditEvent{
				Time: line.RequestReceivedTimestamp, User: line.User.Username, Verb: line.Verb, URI: line.RequestURI,
				Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
				Code: cmp.Or(events[i].Code, line.ResponseStatus.Code), Body: line.RequestObject,
			}
		}
	}
	return events, nil
}

// skipAudit hides what has been logged so far.
func (c *Cluster) skipAudit() error {
	if !c.opts.Audit {
		return nil
	}
	info, err := os.Stat(c.auditLog())
	if err == nil {
		c.auditFrom = info.Size()
	}
	return err
}

func (c *Cluster) auditLog() string { return filepath.Join(c.dir, "audit.log") }
