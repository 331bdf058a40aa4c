package testenv

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"
)

// client keeps no connection, so that a call after a restart never meets a dead one.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Call sends body as JSON with a bearer token, decodes the answer into into, and returns the status. The token, body
// and into may each be empty or nil. A string or []byte body is sent as it is, and a *[]byte takes the answer as it is.
// If there is no answer, or it cannot be decoded, the test is marked as failed and goes on: any goroutine may call.
func Call(t testing.TB, method, url, token string, body, into any) int {
	t.Helper()
	status, answer, err := send(method, url, token, body)
	if err != nil {
		t.Errorf("%s %s: %v", method, url, err)
		return 0
	}
	if raw, ok := into.(*[]byte); ok {
		*raw = answer
	} else if into != nil && len(answer) > 0 {
		if err := json.Unmarshal(answer, into); err != nil {
			t.Errorf("%s %s answered %d %.500q: %v", method, url, status, answer, err)
		}
	}
	return status
}

func send(method, url, token string, body any) (status int, answer []byte, err error) {
	var payload []byte
	switch body := body.(type) {
	case nil:
	case string:
		payload = []byte(body)
	case []byte:
		payload = body
	default:
		if payload, err = json.Marshal(body); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequest(method, url, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
