package bounded

import (
	"bytes"
	"io"
	"io/fs"
	"os"
)

// ReadAll reads in to its end, or fails at the limit. Of a regular file that is too large it reads nothing.
func (l Limit) ReadAll(in io.Reader) ([]byte, error) {
	buffer := Buffer{Limit: l}
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if err := l.CheckSize(info.Size()); err != nil {
				return nil, err
			}
			buffer.chunks = [][]byte{make([]byte, 0, info.Size())}
		}
	}
	if _, err := io.Copy(&buffer, in); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}

// ReadFile is os.ReadFile within the limit. Its errors are of type *fs.PathError too.
func (l Limit) ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := l.ReadAll(file)
	if Exceeded(err) {
		err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, err
}

// Buffer is a writer that fails at its limit. It keeps chunks, because one slice would take over
// twice the limit while it grew.
type Buffer struct {
	Limit Limit
	// OnExceeded, if set, is told when a write is refused.
	OnExceeded func(error)

	chunks [][]byte
	size   int
}

const largestChunk = 1 << 20

func (b *Buffer) Write(p []byte) (int, error) {
	if err := b.Limit.CheckSize(int64(b.size) + int64(len(p))); err != nil {
		if b.OnExceeded != nil {
			b.OnExceeded(err)
		}
		return 0, err
	}
	last := len(b.chunks) - 1
	if last < 0 || cap(b.chunks[last])-len(b.chunks[last]) < len(p) {
		b.chunks = append(b.chunks, make([]byte, 0, max(len(p), min(b.size, largestChunk))))
		last++
	}
	b.chunks[last] = append(b.chunks[last], p...)
	b.size += len(p)
	return len(p), nil
}

// Bytes returns all that has been written.
func (b *Buffer) Bytes() []byte {
	if len(b.chunks) == 1 {
		return b.chunks[0]
	}
	return bytes.Join(b.chunks, nil)
}
