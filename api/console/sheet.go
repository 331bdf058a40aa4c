package console

import (
	"encoding/base64"
	"errors"
	"io"

	"github.com/weir-limiter/weir/internal/problem"
	"github.com/weir-limiter/weir/internal/sheet"
)

const (
	maxFile = 32 << 20
	// maxUpload has room for the file in base64, as a preview sends it back.
	maxUpload = maxFile*4/3 + maxForm
	// previewRows is how many of a file's changes are listed.
	previewRows = 200
)

var errLargeFile = problem.New(problem.KindTooLarge, "The file must be at most %d MiB", maxFile>>20)

func (c *console) routeSheet() {
	c.route("/import", page{
		template: "import", section: "import", files: true,
		show: func(*request) (data, error) { return data{}, nil }, forms: forms{"preview": previewImport, "apply": applyImport},
	})
	c.route("/limits.csv", page{files: true, show: func(r *request) (data, error) {
		file, err := sheet.Export(r.ctx, r.Quotas)
		if err == nil {
			r.download("limits.csv", "text/csv; charset=utf-8", len(file))
			_, _ = r.w.Write(file)
		}
		return nil, err
	}})
}

// previewImport puts the file in the page, so that any replica can apply it.
func previewImport(r *request) error {
	upload, about, err := r.FormFile("file")
	if err != nil {
		return problem.Invalid("file", "Choose a CSV file")
	}
	defer func() { _ = upload.Close() }()
	if about.Size > maxFile {
		return errLargeFile
	}
	file, err := io.ReadAll(upload)
	if err != nil {
		return err
	}
	result, err := r.importFile(file, true)
	if err == nil {
		r.Made = data{
			"Name": about.Filename, "Result": result, "Changes": result.Changes[:min(len(result.Changes), previewRows)],
			"File": base64.RawURLEncoding.EncodeToString(file),
		}
	}
	return err
}

func applyImport(r *request) error {
	file, err := base64.RawURLEncoding.DecodeString(r.text("content"))
	if err != nil {
		return problem.New(problem.KindInvalid, "The file did not come back whole; choose it again")
	}
	result, err := r.importFile(file, false)
	return r.done(err, inForce(result.Applied, "Changed the limits of "+plural(len(result.Changes), "project")+"."))
}

// importFile leaves bad lines for the page to list.
func (r *request) importFile(file []byte, dryRun bool) (sheet.Result, error) {
	result, err := sheet.Import(r.ctx, r.Quotas, file, dryRun)
	if lines, ok := errors.AsType[sheet.LineErrors](err); ok {
		r.Made = data{"Lines": []sheet.LineError(lines)}
		return result, problem.New(problem.KindInvalid, "The file has mistakes, which are listed below")
	}
	return result, err
}
