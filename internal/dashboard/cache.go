package dashboard

import (
	"bytes"
	"compress/gzip"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

// shareFor is how long a page serves everyone who asks for the same view.
const shareFor = 500 * time.Millisecond

const htmlType = "text/html; charset=utf-8"

// pageCache lets viewers share pages. They are made one at a time, so that a crowd cannot take more than
// one core from the engine, and are sent afterwards, so that a slow viewer holds up nobody.
type pageCache struct {
	// turn is full while a page is being made.
	turn chan struct{}

	mu    sync.Mutex
	pages map[query]*response
}

func newPageCache() *pageCache {
	return &pageCache{turn: make(chan struct{}, 1), pages: map[query]*response{}}
}

func (c *pageCache) get(ctx context.Context, q query, render func() (*response, error)) (*response, error) {
	if made := c.find(q); made != nil {
		return made, nil
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if made := c.find(q); made != nil {
		return made, nil
	}
	made, err := render()
	if err == nil {
		c.keep(q, made)
	}
	return made, err
}

func (c *pageCache) find(q query) *response {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pages[q]
}

func (c *pageCache) keep(q query, made *response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pages[q] = made
	time.AfterFunc(shareFor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pages, q)
	})
}

// response is a page that is ready to be sent.
type response struct {
	code           int
	plain, gzipped []byte
}

func newResponse(code int, html []byte) *response {
	// The level is valid, and writes to a buffer do not fail.
	var gzipped bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&gzipped, gzip.BestSpeed)
	_, _ = packer.Write(html)
	_ = packer.Close()
	return &response{code, html, gzipped.Bytes()}
}

func (p *response) write(w http.ResponseWriter, r *http.Request) {
	body := p.plain
	w.Header().Set("Content-Type", htmlType)
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		body = p.gzipped
	}
	w.WriteHeader(p.code)
	// An error means that the viewer has gone, and there is nobody to tell.
	_, _ = w.Write(body)
}
