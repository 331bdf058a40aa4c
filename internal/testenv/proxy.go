package testenv

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// Proxy stands between a client and a TCP server, and breaks the way on demand. It starts out passing.
type Proxy struct {
	// Addr is the host and port to give the client.
	Addr string

	t       testing.TB
	target  string
	workers sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener // nil while refusing
	links    map[*link]struct{}
	stalled  bool
	losing   bool   // the reply to the next request that holds marker will be lost
	marker   []byte // in lower case
	lost     int
}

// link is a client's connection and its twin to the server.
type link struct {
	client, server net.Conn
	broken         bool // bytes were swallowed, so the stream cannot go on
	doomed         bool // the next reply is to be lost
}

func (l *link) close() { _, _ = l.client.Close(), l.server.Close() }

// NewProxy starts a proxy to the server at addr.
func NewProxy(t testing.TB, addr string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: FreeAddr(t), t: t, target: addr, links: map[*link]struct{}{}}
	p.Pass()
	t.Cleanup(func() {
		p.Refuse()
		p.workers.Wait()
	})
	return p
}

// Pass forwards everything again. Connections that lost bytes in a stall are closed.
func (p *Proxy) Pass() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled, p.losing = false, false
	for l := range p.links {
		if l.broken {
			l.close()
		}
	}
	p.listen()
}

// Stall accepts connections and swallows all bytes, on open connections too. What is sent never arrives.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled = true
	p.listen()
}

// LoseNextReply forwards the next request, and closes its connection when the server starts to answer.
// The handshake of a new connection is a request too: LoseReplyTo aims better.
func (p *Proxy) LoseNextReply() { p.LoseReplyTo("") }

// LoseReplyTo is LoseNextReply for the next request that holds text, such as "commit" or "evalsha", in any letter case.
func (p *Proxy) LoseReplyTo(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.losing, p.marker = true, bytes.ToLower([]byte(text))
}

// Lost is how many replies LoseNextReply and LoseReplyTo have dropped.
func (p *Proxy) Lost() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

// Refuse closes open connections and refuses new ones.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = closeListener(p.listener)
		p.listener = nil
	}
	for l := range p.links {
		l.close()
	}
}

func (p *Proxy) listen() {
	if p.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", p.Addr)
	must(p.t, err)
	p.listener = listener
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(listener, client) })
		}
	})
}

func (p *Proxy) serve(from net.Listener, client net.Conn) {
	server, err := net.DialTimeout("tcp", p.target, patience)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	p.links[l] = struct{}{}
	if p.listener != from {
		l.close() // Refuse came after the accept.
	}
	p.mu.Unlock()

	p.workers.Go(func() { p.forward(l, server, client) })
	p.forward(l, client, server)

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (p *Proxy) forward(l *link, from, to net.Conn) {
	defer l.close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.lets(l, buffer[:n], from == l.client) {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
}

// lets reports whether data may go on.
func (p *Proxy) lets(l *link, data []byte, isRequest bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.stalled:
		l.broken = true
	case isRequest && p.losing && bytes.Contains(bytes.ToLower(data), p.marker):
		p.losing, l.doomed = false, true
	case !isRequest && l.doomed:
		p.lost++
		l.broken = true
		l.close()
	}
	return !l.broken
}
