package express

import (
	"bytes"
	"strconv"

	"golang.org/x/net/http/httpguts"
)

type state int

const (
	other   state = iota // for net/http
	partial              // may turn out plain when more has come
	plain
)

type request struct {
	authorization, body []byte
	length              int // of the whole request
}

// recognize says whether b starts with a request that has this request line and
// that HTTP allows just one reading of. It is no parser: any doubt makes it other.
func recognize(b []byte, requestLine string) (r request, s state) {
	if n := min(len(b), len(requestLine)); string(b[:n]) != requestLine[:n] {
		return r, other
	} else if n < len(requestLine) {
		return r, partial
	}
	size, hosts, rest := -1, 0, b[len(requestLine):]
	for {
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		if !whole {
			return r, partial
		} else if rest = after; string(line) == "\r" {
			break
		}
		name, value, ok := splitHeader(line)
		is := func(header string) bool { return len(name) == len(header) && bytes.EqualFold(name, []byte(header)) }
		switch {
		case is("Content-Length"):
			n, err := strconv.ParseUint(string(value), 10, 16)
			ok, size = ok && size < 0 && err == nil, int(n)
		case is("Authorization"):
			ok, r.authorization = ok && r.authorization == nil && len(value) > 0, value
		case is("Host"):
			ok, hosts = ok && httpguts.ValidHostHeader(string(value)), hosts+1
		case is("Connection"):
			ok = ok && bytes.EqualFold(value, []byte("keep-alive"))
		case is("Transfer-Encoding"), is("Expect"):
			ok = false
		}
		if !ok {
			return r, other
		}
	}
	if size < 0 || size > bufferSize || hosts != 1 {
		return r, other
	} else if len(rest) < size {
		return r, partial
	}
	r.body, r.length = rest[:size], len(b)-len(rest)+size
	return r, plain
}

// splitHeader takes "Name: value\r" in printable ASCII.
func splitHeader(line []byte) (name, value []byte, ok bool) {
	line, ended := bytes.CutSuffix(line, []byte("\r"))
	name, value, found := bytes.Cut(line, []byte(":"))
	for _, c := range value {
		if c < ' ' || c > '~' {
			return nil, nil, false
		}
	}
	return name, bytes.Trim(value, " "), ended && found && httpguts.ValidHeaderFieldName(string(name))
}
