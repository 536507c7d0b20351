// Package bounded reads input that comes from outside the program, and reports its problems, at a
// bounded cost.
package bounded

import (
	"errors"
	"fmt"
	"strconv"
)

// Limit is the most that is read of one kind of input.
type Limit struct {
	// MiB bounds its size.
	MiB int
	// Values bounds what it holds as JSON or YAML. A value of two bytes takes hundreds once it is decoded.
	Values int
}

// The limits. docs/limits.md states them, and what each is for.
var (
	Config      = Limit{MiB: 1}
	Credential  = Limit{MiB: 4}
	Kubeconfig  = Limit{MiB: 32}
	Document    = Limit{MiB: 32, Values: 2_000_000}
	Reply       = Limit{MiB: 32, Values: 2_000_000}
	NodeObjects = Limit{MiB: 256, Values: 20_000_000}
	StoredValue = Limit{MiB: 256}
	Backup      = Limit{MiB: 512, Values: 2_000_000}
)

// MaxItems bounds any one list.
const MaxItems = 200_000

// Bytes returns the largest size that is within the limit.
func (l Limit) Bytes() int64 { return int64(l.MiB) << 20 }

// CheckSize fails if so many bytes are too many.
func (l Limit) CheckSize(size int64) error {
	if size > l.Bytes() {
		return &LimitError{l.MiB, "MiB"}
	}
	return nil
}

// LimitError says that an input is too large. Its text follows a subject, as in "the reply is".
type LimitError struct {
	Most int
	Unit string
}

func (e *LimitError) Error() string {
	most := strconv.Itoa(e.Most)
	for i := len(most) - 3; i > 0; i -= 3 {
		most = most[:i] + "," + most[i:]
	}
	return fmt.Sprintf("larger than the limit of %s %s", most, e.Unit)
}

// Exceeded reports whether err is, or wraps, a LimitError.
func Exceeded(err error) bool { return errors.As(err, new(*LimitError)) }
