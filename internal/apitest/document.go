package apitest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/tidwall/gjson"
)

// The document is the same for every Server, so the first one's is kept.
var document struct {
	once   sync.Once
	router routers.Router
	err    error
}

func loadDocument(url string) (routers.Router, error) {
	response, err := client.Get(url + "/openapi.json")
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	doc, err := openapi3.NewLoader().LoadFromIoReader(response.Body)
	if err == nil {
		err = doc.Validate(context.Background())
	}
	if err != nil {
		return nil, fmt.Errorf("the OpenAPI document: %w", err)
	}
	return gorillamux.NewRouter(doc)
}

func (s *Server) holdToDocument(request *http.Request, answer Answer) error {
	document.once.Do(func() { document.router, document.err = loadDocument(s.URL) })
	if document.err != nil {
		return document.err
	}
	route, params, err := document.router.FindRoute(request)
	if err != nil && (answer.Status == http.StatusNotFound || answer.Status == http.StatusMethodNotAllowed) {
		return nil
	} else if err != nil {
		return errors.New("the OpenAPI document lacks this route")
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
		Status:                 answer.Status, Header: answer.Header, Body: io.NopCloser(bytes.NewReader(answer.Body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

// Get returns the part of the answer at a gjson path, such as "usage.weekly.used" or "data.#.projectId".
func (a Answer) Get(path string) gjson.Result { return gjson.GetBytes(a.Body, path) }

// Has fails the test unless the answer holds these pairs of a gjson path and the JSON there.
// A string may go without its quotes, and "" stands for nothing at that path.
func (a Answer) Has(pairs ...string) Answer {
	a.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := a.Get(pairs[i]); got.Raw != pairs[i+1] && (got.Type != gjson.String || got.Str != pairs[i+1]) {
			a.t.Errorf("%.200s: want %s to be %s, got %s in %.1000s", a.call, pairs[i], pairs[i+1], got.Raw, a.Body)
		}
	}
	return a
}
