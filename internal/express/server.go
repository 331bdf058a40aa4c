package express

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Server is an http.Server that also keeps the connections that Reply has taken.
type Server struct {
	*http.Server

	closing    context.Context
	startClose context.CancelFunc
	handedBack chan net.Conn

	mu      sync.Mutex
	taken   map[*conn]bool
	serving sync.WaitGroup
}

// NewServer wraps server, which needs an IdleTimeout, and sets its ConnContext.
func NewServer(server *http.Server) *Server {
	s := &Server{Server: server, handedBack: make(chan net.Conn), taken: map[*conn]bool{}}
	s.closing, s.startClose = context.WithCancel(context.Background())
	server.ConnContext = s.markConn
	return s
}

// Serve is as http.Server's.
func (s *Server) Serve(listener net.Listener) error {
	var again sync.WaitGroup
	defer again.Wait()
	defer s.startClose()
	again.Go(func() { _ = s.Server.Serve(backDoor{s, listener.Addr()}) }) // ends with startClose
	return s.Server.Serve(listener)
}

// Shutdown is as http.Server's: requests under way are answered, and idle connections closed.
func (s *Server) Shutdown(ctx context.Context) error {
	s.endTaken(func(c *conn) error { return c.SetReadDeadline(time.Now()) })
	defer context.AfterFunc(ctx, func() { s.endTaken((*conn).Close) })()
	defer s.serving.Wait()
	return s.Server.Shutdown(ctx)
}

func (s *Server) endTaken(end func(*conn) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startClose()
	for c := range s.taken {
		_ = end(c) // it may have closed by itself
	}
}

// take gets a request's connection from net/http, or returns nil and leaves it there.
func (s *Server) take(w http.ResponseWriter) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return nil
	}
	raw, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil
	}
	c, returning := raw.(*conn)
	if !returning {
		c = &conn{TCPConn: raw.(*net.TCPConn)}
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	c.unread = slices.Concat(ahead, c.unread)
	s.taken[c] = true
	s.serving.Add(1)
	return c
}

// release gives a connection back to net/http, or closes it.
func (s *Server) release(c *conn, handBack bool) {
	defer s.serving.Done()
	s.mu.Lock()
	delete(s.taken, c)
	s.mu.Unlock()
	if handBack {
		select {
		case s.handedBack <- c:
			return
		case <-s.closing.Done():
		}
	}
	_ = c.Close() // nothing is buffered
}

// backDoor is the listener through which net/http gets connections back.
type backDoor struct {
	server *Server
	addr   net.Addr
}

func (d backDoor) Accept() (net.Conn, error) {
	select {
	case c := <-d.server.handedBack:
		return c, nil
	case <-d.server.closing.Done():
		return nil, net.ErrClosed
	}
}

func (d backDoor) Addr() net.Addr { return d.addr }

func (d backDoor) Close() error {
	d.server.startClose()
	return nil
}
