package scheme

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// maxTwilioForm bounds what is parsed before anything is verified. Twilio's forms take a few kB.
const maxTwilioForm = 1 << 20

// verifyTwilio checks a signature over the URL and the form. Any other body is
// covered through the URL, which then holds its hash.
func verifyTwilio(m *Message, v *Verifier) error {
	signature := m.Header.Get("X-Twilio-Signature")
	address, err := url.Parse(m.URL)
	if signature == "" || err != nil {
		return malformed("X-Twilio-Signature")
	}
	var fields []byte
	if want := address.Query().Get("bodySHA256"); want != "" {
		if got := sha256.Sum256(m.Body); !strings.EqualFold(want, hex.EncodeToString(got[:])) {
			return errors.New("the body does not match bodySHA256")
		}
	} else if fields, err = twilioFields(m.Body); err != nil {
		return err
	}
	for _, signed := range []string{m.URL, otherPort(m.URL, address)} {
		if v.match("sha1", "base64", []string{signature}, []byte(signed), fields) == nil {
			return nil
		}
	}
	return errors.New("the signature matches none of the source's secrets; it covers the URL, so check WEIR_PUBLIC_URL too")
}

func twilioFields(body []byte) ([]byte, error) {
	errNoForm := errors.New("the body is not a form, and the URL has no bodySHA256")
	if len(body) > maxTwilioForm {
		return nil, errNoForm
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, errNoForm
	}
	var fields []byte
	for _, name := range slices.Sorted(maps.Keys(form)) {
		slices.Sort(form[name])
		for _, value := range slices.Compact(form[name]) {
			fields = append(append(fields, name...), value...)
		}
	}
	return fields, nil
}

// otherPort drops the URL's port, or adds the default one: Twilio signs either form.
func otherPort(text string, address *url.URL) string {
	host := strings.TrimSuffix(address.Host, ":"+address.Port())
	if address.Port() == "" {
		host += map[string]string{"http": ":80", "https": ":443"}[address.Scheme]
	}
	return strings.Replace(text, "//"+address.Host, "//"+host, 1)
}
