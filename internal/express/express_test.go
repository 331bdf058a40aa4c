package express

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const line = "POST /hot HTTP/1.1\r\n"

func post(path, headers, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\n%sContent-Length: %d\r\n\r\n%s", path, headers, len(body), body)
}

// start serves /hot, which says who answered and echoes the body. during runs inside the express route.
func start(t *testing.T, during func()) (*Server, net.Conn, *bufio.Reader) {
	route := func(_ string, body []byte, answer *Answer) bool {
		during()
		*answer = Answer{Status: http.StatusOK, Body: append([]byte("express "), body...)}
		return string(body) != "refused"
	}
	s := NewServer(&http.Server{IdleTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if body = append([]byte("ordinary "), body...); r.URL.Path == "/hot" {
			Reply(w, r, &Answer{Status: http.StatusTooManyRequests, RetryAfter: 7, Body: body}, route)
		} else {
			_, _ = w.Write(body)
		}
	})})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Serve(listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	t.Cleanup(func() { _, _ = conn.Close(), s.Shutdown(context.Background()) })
	return s, conn, bufio.NewReader(conn)
}

func read(t *testing.T, reader *bufio.Reader) (http.Header, string) {
	t.Helper()
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.Header, string(body)
}

func TestConnectionMovesBetweenBothWaysOfServing(t *testing.T) {
	_, conn, reader := start(t, func() {})
	large := strings.Repeat("x", bufferSize)
	for _, step := range [][2]string{
		{post("/hot", "", "1"), "ordinary 1"},
		{post("/hot", "", "2"), "express 2"},
		{post("/cold", "", "3"), "ordinary 3"},
		{post("/hot", "", "4"), "ordinary 4"},
		{post("/hot", "connection: Keep-Alive\r\n", "5"), "express 5"},
		{post("/hot", "", "refused"), "ordinary refused"},
		{post("/hot", "", large), "ordinary " + large},
		{line + "Host: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n6\r\n0\r\n\r\n", "ordinary 6"},
		{post("/hot", "", "7"), "express 7"},
		{post("/hot", "Connection: close\r\n", "8"), "ordinary 8"},
	} {
		_, _ = io.WriteString(conn, step[0])
		header, got := read(t, reader)
		if retry := strings.HasPrefix(got, "ordinary") && got != "ordinary 3"; got != step[1] || retry != (header.Get("Retry-After") == "7") {
			t.Fatalf("want %.40q, got %.40q with %v", step[1], got, header)
		}
	}
}

func TestRequestsAreAnsweredInOrderHoweverTheirBytesAreCut(t *testing.T) {
	_, conn, reader := start(t, func() {})
	random := rand.New(rand.NewPCG(1, 2))
	var stream []byte
	var bodies []string
	for i := range 500 {
		// A body that looks like a request must stay a body.
		body := fmt.Sprint(i, strings.Repeat(post("/hot", "", "inner"), []int{0, 0, 0, 1, 70, 200}[random.IntN(6)]))
		stream, bodies = append(stream, post([]string{"/hot", "/hot", "/cold"}[random.IntN(3)], "", body)...), append(bodies, body)
	}
	go func() {
		for len(stream) > 0 {
			n, _ := conn.Write(stream[:min(len(stream), 1+random.IntN(1<<random.IntN(14)))])
			stream = stream[max(n, 1):]
		}
	}()
	for _, want := range bodies {
		if _, got := read(t, reader); got != "express "+want && got != "ordinary "+want {
			t.Fatalf("want %.40q, got %.40q", want, got)
		}
	}
}

func TestShutdownAnswersTheRequestUnderWay(t *testing.T) {
	entered, proceed := make(chan bool), make(chan bool)
	s, conn, reader := start(t, func() { entered <- true; <-proceed })
	_, _ = io.WriteString(conn, post("/hot", "", "1")+post("/hot", "", "2"))
	read(t, reader)
	<-entered
	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(context.Background()) }()
	<-s.closing.Done()
	close(proceed)
	if _, got := read(t, reader); got != "express 2" {
		t.Errorf("want the answer, got %q", got)
	}
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

func TestShutdownClosesAnIdleConnection(t *testing.T) {
	s, conn, reader := start(t, func() {})
	_, _ = io.WriteString(conn, post("/hot", "", "1"))
	read(t, reader)
	err := s.Shutdown(context.Background())
	if _, closed := reader.ReadByte(); err != nil || closed != io.EOF {
		t.Errorf("want a clean end, got %v and %v", err, closed)
	}
}

func FuzzPlainRequestIsWhatNetHTTPReads(f *testing.F) {
	for _, headers := range []string{
		"", "Authorization: Bearer x\r\n", "authorization:a\r\nAuthorization: b\r\n", "Authorization:\r\nAuthorization: b\r\n", "Content-Length: 1\r\n",
		"Transfer-Encoding: chunked\r\n", "Transfer-Encoding : chunked\r\n", "A: b\r\n c\r\n", "A: b\n", "Connection: close\r\n", "Host: i\r\n",
	} {
		f.Add([]byte(post("/hot", headers, "{}")[len(line):] + "more"))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		b := append([]byte(line), rest...)
		got, state := recognize(b, line)
		if state != plain {
			return
		}
		reader := bufio.NewReader(bytes.NewReader(b))
		want, err := http.ReadRequest(reader)
		if err != nil {
			t.Fatalf("%q is plain, but net/http says: %v", b, err)
		}
		body, _ := io.ReadAll(want.Body)
		left, _ := io.ReadAll(reader)
		if !bytes.Equal(got.body, body) || got.length != len(b)-len(left) || string(got.authorization) != want.Header.Get("Authorization") || want.Close {
			t.Fatalf("%q: got %+v, but net/http reads %+v with body %q", b, got, want, body)
		}
	})
}
