// Package client calls a running Weir, for the commands.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// timeout outlasts the service's own longest.
const timeout = 3 * time.Minute

// Client is an address and the token to show there.
type Client struct {
	URL   string
	Token string
}

// Refusal is an answer other than 2xx.
type Refusal struct {
	Status  int
	Message string
	Body    []byte
}

func (r *Refusal) Error() string { return r.Message }

// Path joins the segments of a path, each escaped.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// Call sends body, which is nil, bytes to send as they are, or a value to send as JSON. It returns the answer's body.
func (c Client) Call(ctx context.Context, method, path string, body any) ([]byte, error) {
	payload, raw := body.([]byte)
	if body != nil && !raw {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token)
	if !raw {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Weir at %s (set WEIR_URL): %w", request.URL.Host, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	var failure struct{ Error struct{ Message string } }
	if json.Unmarshal(answer, &failure) != nil || failure.Error.Message == "" {
		failure.Error.Message = request.URL.Host + " answered " + response.Status
	} else if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		failure.Error.Message += ": Weir does not take WEIR_ADMIN_TOKEN for an admin's token"
	}
	return nil, &Refusal{response.StatusCode, failure.Error.Message, answer}
}

// Printable keeps users' text from acting on a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}
