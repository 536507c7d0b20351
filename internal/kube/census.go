package kube

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/rules/roster"
)

// restFactor is how many times as long as a whole list took the next one waits, so that many hooks
// or a failing watch in a large cluster cannot keep the API server busy.
const restFactor = 3

// nodeCensus lists all Nodes afresh, since the API server cannot select them by address. Callers
// that ask at about the same time share one list.
type nodeCensus struct {
	mu           sync.Mutex
	began, ended time.Time
	nodes        []*corev1.Node
}

// since returns a list that was begun after asked.
func (c *nodeCensus) since(ctx context.Context, asked time.Time, client *Client) ([]*corev1.Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.After(asked) {
		return c.nodes, nil
	}
	if err := delay.For(ctx, time.Until(c.ended.Add(restFactor*c.ended.Sub(c.began)))); err != nil {
		return nil, err
	}
	began := time.Now()
	view, err := client.NodeView(ctx)
	if err != nil {
		return nil, err
	}
	c.began, c.ended, c.nodes = began, time.Now(), nil
	for _, node := range view.AllNodes() {
		// The list is kept until the next, so it holds only what tells machines and addresses apart.
		slim := &corev1.Node{}
		slim.Name, slim.UID, slim.Spec.ProviderID = node.Name, node.UID, node.Spec.ProviderID
		slim.Status.Addresses, slim.Status.NodeInfo = node.Status.Addresses, node.Status.NodeInfo
		c.nodes = append(c.nodes, slim)
	}
	return c.nodes, nil
}

func (n nodes) WithAddress(ctx context.Context, address string) ([]*corev1.Node, error) {
	all, err := n.client.census.since(ctx, time.Now(), n.client)
	return slices.DeleteFunc(slices.Clone(all), func(node *corev1.Node) bool { return !roster.AnswersTo(node, address) }), err
}
