package service

import (
	"net/url"
	"strings"

	"github.com/weir-limiter/weir/internal/session"
	"github.com/weir-limiter/weir/internal/signin"
)

func (s *service) addConsole() error {
	s.ConsoleURL = strings.TrimRight(s.env.URL("WEIR_CONSOLE_URL", ""), "/")
	if u, err := url.Parse(s.ConsoleURL); err == nil && s.ConsoleURL != "" && s.ConsoleURL != u.Scheme+"://"+u.Host {
		s.env.Refuse("WEIR_CONSOLE_URL", "must be a scheme and a host with no path, such as https://weir.example.com")
	}
	s.Sessions = &session.Sessions{Pool: s.adminPool, Tokens: s.Tokens, Users: s.Users}
	if secret := s.env.Secret("WEIR_OIDC_CLIENT_SECRET"); secret != "" {
		if s.Issuer == nil {
			s.env.Refuse("WEIR_OIDC_CLIENT_SECRET", "needs WEIR_OIDC_ISSUER and WEIR_OIDC_CLIENT_ID")
		} else if len(secret) < session.MinSecretLength {
			s.env.Refuse("WEIR_OIDC_CLIENT_SECRET", "must be %d characters or more, since it also signs sessions", session.MinSecretLength)
		}
		s.Sessions.Flow = &signin.Flow{Issuer: s.Issuer, ClientSecret: secret}
	}
	return nil
}
