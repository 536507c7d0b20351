package cked

import (
	"fmt"
	"slices"
	"strings"
)

// FieldError is one thing wrong with a Cluster.
type FieldError struct {
	// Path names the field as the file does: "nodes[2].labels[disk]".
	Path string
	// Message says what is wrong and what to do.
	Message string
}

func (e FieldError) Error() string { return e.Path + ": " + e.Message }

// FieldErrors is all that is wrong with a Cluster. It prints one to a line.
type FieldErrors []FieldError

func (errs FieldErrors) Error() string {
	lines := make([]string, len(errs))
	for i, e := range errs {
		lines[i] = e.Error()
	}
	return strings.Join(lines, "\n")
}

// Validate returns the problems of the cluster, up to 10,000, as FieldErrors, or nil.
func (c *Cluster) Validate() error { return c.validate((*validator).listedNodes) }

// ValidateTemplate is Validate for a sabakan template, whose nodes stand for kinds of machine.
func (c *Cluster) ValidateTemplate() error { return c.validate((*validator).templateNodes) }

func (c *Cluster) validate(identities func(*validator, []Node)) error {
	v := &validator{goodKeys: map[string]bool{}, goodValues: map[string]bool{}}
	identities(v, c.Nodes)
	for i, n := range c.Nodes {
		v.attributes(indexPath("nodes", i), n.Attributes)
	}
	v.rules(c.NodeSelector, c.NodeRules)
	v.decommission("decommission", c.Decommission)
	if p := c.Provider; p != nil {
		v.command("provider.command", p.Command)
		v.duration("provider.interval", p.Interval, 0)
	}
	v.notify("notify", c.Notify)
	v.reboot("reboot", c.Reboot)
	v.repair("repair", c.Repair)
	v.triggers("triggers", c)
	v.procedures("procedures", c.Procedures)
	if len(v.errs) == 0 {
		return nil
	}
	return v.errs
}

// validator collects the problems of one Cluster.
type validator struct {
	errs FieldErrors
	// Thousands of nodes share a few label keys and values; each is matched against its pattern once.
	goodKeys, goodValues map[string]bool
}

// maxFieldErrors bounds the memory that the problems of one Cluster take.
const maxFieldErrors = 10_000

func (v *validator) fail(path, format string, args ...any) {
	if len(v.errs) < maxFieldErrors {
		v.errs = append(v.errs, FieldError{Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

// check records err, or each of the errors that it joins.
func (v *validator) check(path string, err error) {
	if err == nil {
		return
	}
	for message := range strings.SplitSeq(err.Error(), "\n") {
		v.fail(path, "%s", message)
	}
}

func validateChoice[T interface {
	~string
	Choices() []string
}](v *validator, path string, value T) {
	if !slices.Contains(value.Choices(), string(value)) {
		v.fail(path, "%.60q is not known here; use %s", value, oneOf(value.Choices()))
	}
}

func indexPath[K int | ~string](path string, key K) string { return fmt.Sprintf("%s[%v]", path, key) }

// oneOf joins two or more words as "a, b or c".
func oneOf(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
