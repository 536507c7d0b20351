package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/external/program"
)

const sendTimeout = 10 * time.Second

// A redirect would turn the POST into a GET, which looks like a success.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// refusal is an answer other than success. Its body is left out, because it may repeat the URL.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("it answers %d %s", r.status, http.StatusText(r.status))
}

// ofTheLetter reports whether the receiver may well take other letters.
func (r *refusal) ofTheLetter() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusUnprocessableEntity
}

// send makes one try. Its error holds no part of the URL, and no argument of the command.
func send(ctx context.Context, r cked.Receiver, body []byte) error {
	if len(r.Command) > 0 {
		exit, err := program.Run(ctx, cked.Program{Args: r.Command, Stdin: fmt.Appendf(nil, "%s\n", body), Timeout: sendTimeout})
		if err == nil && exit.Status != 0 {
			err = fmt.Errorf("%s exits with %d: %s", r.Command, exit.Status, exit.LastLine)
		}
		return err
	}
	url := r.URL
	if r.URLFile != "" {
		text, err := bounded.Credential.ReadFile(r.URLFile)
		if err != nil {
			return fmt.Errorf("cannot read url_file: %w", err)
		}
		if url = cked.WebhookURL(strings.Trim(string(text), "\ufeff \t\r\n")); !url.Valid() {
			return fmt.Errorf("%s does not hold an HTTP URL; write the webhook's URL there, and nothing else", r.URLFile)
		}
	}
	return post(ctx, url, body)
}

func post(ctx context.Context, url cked.WebhookURL, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), bytes.NewReader(body))
	if err != nil {
		return discreet(err)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return discreet(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{resp.StatusCode, retryAfter(resp.Header.Get("Retry-After"), time.Now())}
}

// retryAfter reads seconds or a date. It is bounded, so that one odd answer cannot silence a receiver.
func retryAfter(header string, now time.Time) (wait time.Duration) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		wait = at.Sub(now)
	}
	return min(wait, time.Hour)
}

// discreet words a failed request afresh, because the errors of net/http quote the URL, the host or the reply.
func discreet(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name cannot be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not valid for its host, or not trusted; SSL_CERT_FILE names other authorities")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it does not answer within %s", sendTimeout)
	}
	return errors.New("the connection ended without a valid answer")
}
