package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/rules/roster"
	"github.com/cked/cked/internal/text/phrase"
	"github.com/cked/cked/internal/text/suggest"
)

// selection is the flags that choose Nodes, in place of naming them as arguments.
type selection struct {
	cmd            *cobra.Command
	selector, file string
}

func (a *app) newSelection(cmd *cobra.Command) *selection {
	sel := &selection{cmd: cmd}
	cmd.Flags().StringVarP(&sel.selector, "selector", "l", "", "choose the nodes by this label `selector`")
	cmd.Flags().StringVarP(&sel.file, "file", "f", "", "read the nodes from this `file`, or from standard input if it is -")
	cmd.ValidArgsFunction = a.complete(func(s *session) ([]string, error) {
		view, err := s.view(false)
		if err != nil {
			return nil, err
		}
		return nodeNames(view.AllNodes()), nil
	})
	return sel
}

// complete offers the names that list returns, but for those already typed.
func (a *app) complete(list func(*session) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		// A shell is no place for errors: a failure offers nothing.
		_ = a.unopened(func(s *session, _ []string) (err error) {
			names, err = list(s)
			return err
		})(cmd, args)
		offered := slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(args, name) })
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

// choice is a selection that has been read, but not looked up: words, or else a selector.
type choice struct {
	words    []string
	selector labels.Selector
	// optional says that the selector need not match any Node.
	optional bool
}

func (sel *selection) read(s *session, args []string) (c choice, err error) {
	byLabel, byFile := sel.cmd.Flags().Changed("selector"), sel.cmd.Flags().Changed("file")
	switch {
	case !exactlyOne(len(args) > 0, byLabel, byFile):
		err = usageError(sel.cmd, errors.New("choose the nodes in one way: by name, with -l SELECTOR or with -f FILE"))
	case byFile:
		c.words, err = readWords(s, sel.file)
	case !byLabel:
		c.words, err = parseWords(args)
	default:
		c.selector, err = parseSelector(sel.selector)
	}
	return c, err
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("-l %q: %w; write it as for kubectl, such as rack=7", text, err)
	}
	if selector.Empty() {
		return nil, errors.New("-l is empty, which would choose every node; give a selector such as rack=7")
	}
	return selector, nil
}

func exactlyOne(given ...bool) bool {
	return len(slices.DeleteFunc(given, func(is bool) bool { return !is })) == 1
}

func parseWords(args []string) ([]string, error) {
	return clusterfile.ParseNodeList("the arguments", []byte(strings.Join(args, " ")))
}

func readWords(s *session, path string) ([]string, error) {
	data, name, err := s.readFile(path, bounded.NodeObjects)
	if err != nil {
		return nil, err
	}
	return clusterfile.ParseNodeList(name, data)
}

// nodes returns the chosen Nodes, each once, or every reason why that is not possible.
func (c choice) nodes(s *session, view *live.View) ([]*corev1.Node, error) {
	r := roster.New(view, s.state.Cluster)
	var nodes []*corev1.Node
	if c.selector != nil {
		nodes = c.matching(r)
		if len(nodes) == 0 && !c.optional {
			return nil, fmt.Errorf("no managed node matches %q; `kubectl get nodes --show-labels` shows their labels", c.selector)
		}
	}
	if len(c.words) > bounded.ProblemsShown && !slices.ContainsFunc(c.words, func(word string) bool { return len(r.Find(word)) > 0 }) {
		return nil, fmt.Errorf("none of the %d names, such as %q, is that of a Node; check --context, and that the list is of this cluster", len(c.words), c.words[0])
	}
	var problems bounded.Problems
	chosen := map[*corev1.Node]bool{}
	for _, word := range c.words {
		found := r.Find(word)
		switch {
		case len(found) != 1 || !r.Manages(found[0]):
			// A suggestion takes a comparison with the name of every Node.
			problems.AddLazily(func() error {
				_, err := findNode(r, word)
				return err
			})
		case !chosen[found[0]]:
			chosen[found[0]], nodes = true, append(nodes, found[0])
		}
	}
	return nodes, problems.Err()
}

// matching returns the managed Nodes that the choice's selector matches.
func (c choice) matching(r *roster.Roster) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(r.Managed), func(node *corev1.Node) bool { return !c.selector.Matches(labels.Set(node.Labels)) })
}

func findNode(r *roster.Roster, word string) (*corev1.Node, error) {
	switch found := r.Find(word); {
	case len(found) == 0:
		return nil, fmt.Errorf("no Node has the name or address %q; %s", word, didYouMean(word, nodeNames(r.Managed), "`kubectl get nodes` lists them"))
	case len(found) > 1:
		return nil, fmt.Errorf("%s all have the address %s; name the one you mean", phrase.List(nodeNames(found)), word)
	case !r.Manages(found[0]):
		return nil, fmt.Errorf("node_selector leaves out %s; label the Node, or widen the selector in cluster.yml", found[0].Name)
	default:
		return found[0], nil
	}
}

func didYouMean(word string, candidates []string, otherwise string) string {
	if near := suggest.Near(word, candidates); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	return otherwise
}

func nodeNames(nodes []*corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
