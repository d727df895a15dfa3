package pgtest

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"sync"
	"testing"
)

// A Link carries a client's connections to a server.
type Link struct {
	// URL reaches the server by way of the link.
	URL string

	server string

	mu      sync.Mutex
	changed *sync.Cond
	frozen  bool
	// up ends when the link is cut.
	up  context.Context
	cut context.CancelFunc
}

// NewLink returns a working link to the database at a URL, which lasts as long as the test.
func NewLink(t testing.TB, to string) *Link {
	t.Helper()
	address, err := url.Parse(to)
	if err != nil {
		t.Fatal("the database's address is not a URL")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{server: net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "5432"))}
	address.Host = listener.Addr().String()
	l.URL, l.changed = address.String(), sync.NewCond(&l.mu)
	l.Mend()
	var goroutines sync.WaitGroup
	goroutines.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			goroutines.Go(func() { l.carry(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
		goroutines.Wait()
	})
	return l
}

// Freeze holds back all bytes, which arrive late if the link is mended. To the server, the client seems frozen.
func (l *Link) Freeze() { l.set(func() { l.frozen = true }) }

// Cut breaks the connections, and turns new ones away. Each side seems dead to the other.
func (l *Link) Cut() {
	l.set(func() {
		l.cut()
		l.frozen = false
	})
}

// Mend undoes Freeze and Cut.
func (l *Link) Mend() {
	l.set(func() {
		if l.frozen = false; l.up == nil || l.up.Err() != nil {
			l.up, l.cut = context.WithCancel(context.Background())
		}
	})
}

func (l *Link) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

// await waits out a freeze, and returns the context that ends with the next cut.
func (l *Link) await() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.frozen {
		l.changed.Wait()
	}
	return l.up
}

func (l *Link) carry(client net.Conn) {
	defer client.Close()
	up := l.await()
	server, err := new(net.Dialer).DialContext(up, "tcp", l.server)
	if err != nil {
		return
	}
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(up, hangUp)()
	pump := func(from, to net.Conn) {
		defer hangUp()
		buffer := make([]byte, 16<<10)
		for {
			n, err := from.Read(buffer)
			if l.await(); err != nil || up.Err() != nil {
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pump(server, client) })
	pump(client, server)
	both.Wait()
}
