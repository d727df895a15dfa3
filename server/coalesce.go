package server

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
)

// net/http sends a reply of more than 4 KiB in two system calls, which is the
// largest cost of a poll. A coalescingConn lets writeWhole make them one.
type coalescingConn struct {
	*net.TCPConn
	// held, unless nil, takes what is written. Only the goroutine of the request in hand uses it.
	held *bytes.Buffer
}

func (c *coalescingConn) Write(p []byte) (int, error) {
	if c.held != nil {
		return c.held.Write(p)
	}
	return c.TCPConn.Write(p)
}

// A coalescingListener is not for TLS, under which HTTP/2 has requests share a connection.
type coalescingListener struct{ net.Listener }

func (l coalescingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &coalescingConn{TCPConn: tcp}, err
	}
	return conn, err
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// largestHeld keeps large replies, which gain nothing, from being copied.
const largestHeld = 128 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func emptyBuffer() *bytes.Buffer {
	b := buffers.Get().(*bytes.Buffer)
	b.Reset()
	return b
}

// writeWhole answers 200 with a body of JSON. w is the exchange that observe gives every handler.
func writeWhole(w http.ResponseWriter, body []byte) error {
	x := w.(*exchange)
	x.Header().Set("Content-Type", "application/json")
	x.Header().Set("Content-Length", strconv.Itoa(len(body)))
	conn, ok := x.request.Context().Value(connKey{}).(*coalescingConn)
	if !ok || len(body) > largestHeld {
		_, err := x.Write(body)
		return err
	}
	held := emptyBuffer()
	defer buffers.Put(held)

	conn.held = held
	_, err := x.Write(body)
	if err == nil {
		err = http.NewResponseController(x).Flush()
	}
	conn.held = nil
	if err == nil {
		_, err = conn.Write(held.Bytes())
	}
	if err != nil {
		_ = conn.Close() // net/http takes the reply for sent, and would go on to the next
	}
	return err
}
