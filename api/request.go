package api

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/weir-limiter/weir/internal/jsonin"
	"github.com/weir-limiter/weir/internal/page"
	"github.com/weir-limiter/weir/internal/problem"
)

// maxBody bounds a request's body, unless its route says otherwise.
const maxBody = 64 << 10

// decode reads a JSON body of up to maxBody bytes.
func decode(c *gin.Context, into any) error { return decodeUpTo(c, maxBody, into) }

func decodeUpTo(c *gin.Context, maxBytes int64, into any) error {
	return readBody(c, maxBytes, func(body io.Reader) error { return jsonin.Read(body, into) })
}

// readBody gives read the body, and refuses one of more than maxBytes.
func readBody(c *gin.Context, maxBytes int64, read func(body io.Reader) error) error {
	if c.Request.ContentLength <= maxBytes {
		err := read(http.MaxBytesReader(c.Writer, c.Request.Body, maxBytes))
		if _, over := errors.AsType[*http.MaxBytesError](err); !over {
			return err
		}
	}
	size := fmt.Sprintf("%d KiB", maxBytes>>10)
	if maxBytes >= 1<<20 {
		size = fmt.Sprintf("%d MiB", maxBytes>>20)
	}
	return problem.New(problem.KindTooLarge, "The body must be at most %s", size)
}

const maxPage = 1_000_000_000

// pageOf reads the query's page and pageSize.
func pageOf(c *gin.Context) (page.Request, error) {
	number, numberErr := queryInt(c, "page", 1, maxPage)
	size, sizeErr := queryInt(c, "pageSize", page.DefaultSize, page.MaxSize)
	return page.Request{Number: number, Size: size}, cmp.Or(numberErr, sizeErr)
}

func queryInt(c *gin.Context, name string, fallback, most int) (int, error) {
	text := c.Query(name)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return fallback, problem.Invalid(name, "must be an integer between 1 and %d", most)
	}
	return n, nil
}
