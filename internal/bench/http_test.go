package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"testing"

	"github.com/valyala/fasthttp"
)

// target is a route to post to.
type target struct {
	url   string
	token string
	// tokenOf, if set, appends the i-th request's token.
	tokenOf func(b []byte, i int) []byte
	// body appends the i-th request's body.
	body func(b []byte, i int) []byte
	// header, if set, appends "\r\nName: value" for a body.
	header func(b, body []byte) []byte
	// Each answer must be 200, and hold want this many times (once if zero).
	want  string
	times int
	// answer, if set, is shown each good answer's body, which lasts until the next request.
	answer func(body []byte)
}

// poster returns callers that each keep one connection. They cost little, since they share the cores with what they time.
func poster(b *testing.B, t target) func() operation {
	address, err := url.Parse(t.url)
	must(b, err)
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nAuthorization: Bearer %s",
		address.RequestURI(), address.Host, t.token)
	want := []byte(t.want)
	return func() operation {
		conn, err := net.Dial("tcp", address.Host)
		must(b, err)
		b.Cleanup(func() { _ = conn.Close() })
		reader := bufio.NewReader(conn)
		var body, request []byte
		var response fasthttp.Response
		return func(i int) error {
			body = t.body(body[:0], i)
			if request = append(request[:0], head...); t.tokenOf != nil {
				request = t.tokenOf(request, i)
			}
			request = strconv.AppendInt(append(request, "\r\nContent-Length: "...), int64(len(body)), 10)
			if t.header != nil {
				request = t.header(request, body)
			}
			request = append(append(request, "\r\n\r\n"...), body...)
			if _, err := conn.Write(request); err != nil {
				return err
			} else if err := response.Read(reader); err != nil {
				return err
			} else if response.StatusCode() != 200 || bytes.Count(response.Body(), want) != max(t.times, 1) {
				return fmt.Errorf("want 200 with %s, got %d %.300s", want, response.StatusCode(), response.Body())
			} else if t.answer != nil {
				t.answer(response.Body())
			}
			return nil
		}
	}
}
