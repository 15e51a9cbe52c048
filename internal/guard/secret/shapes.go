package secret

import "strings"

const (
	maxToken    = 1024
	maxJWTPart  = 16 << 10
	maxUserinfo = 256
)

// A shape is a kind of secret that can be told by its looks.
type shape struct {
	prefix string
	// applies judges the text before i. It comes first, so that a stream is
	// not held up by a prefix in the wrong place.
	applies func(s *scanner, i int) bool
	match   matcher
}

// A matcher returns the secret that belongs to the prefix from i to body, or zeros.
type matcher func(s *scanner, i, body int) (start, end int)

func shapes() []shape {
	all := []shape{
		{":", (*scanner).followsUser, (*scanner).urlPassword},
		{"ey", (*scanner).endsAWSLabel, (*scanner).awsSecret},
		{"EY", (*scanner).endsAWSLabel, (*scanner).awsSecret},
		{"eyJ", (*scanner).startsJWT, (*scanner).jwt},
		{"-----BEGIN ", nil, (*scanner).keyHeader},
	}
	add := func(prefixes string, match matcher) {
		for prefix := range strings.FieldsSeq(prefixes) {
			all = append(all, shape{prefix, (*scanner).startsWord, match})
		}
	}
	add("sk-ant- sk-proj- sk-svcacct- sk-admin-", atLeast(24, isBase64URL)) // Anthropic, OpenAI
	add("sk-or-v1-", atLeast(64, isLowerHex))                               // OpenRouter
	add("sk-", atLeast(32, isAlphanumeric))                                 // OpenAI and its likes
	add("AIza", exactly(35, isBase64URL))                                   // Google
	add("GOCSPX- ya29.", atLeast(28, isBase64URL))
	add("ghp_ gho_ ghu_ ghs_ ghr_", atLeast(36, isAlphanumeric)) // GitHub
	add("github_pat_", atLeast(82, isWord))
	add("glpat- gldt- glrt- glptt- gloas- glcbt-", (*scanner).gitLabToken)
	add("xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", atLeast(24, isBase64URL))                       // Slack
	add("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_", atLeast(20, isAlphanumeric)) // Stripe
	add("AKIA ASIA ABIA ACCA", exactly(16, isBase32))                                                // AWS
	add("reeve_desk_", atLeast(32, isLowerHex))
	add("npm_", atLeast(36, isAlphanumeric))
	add("pypi-AgE", atLeast(50, isBase64URL))
	add("hf_", atLeast(34, isAlphanumeric)) // Hugging Face
	return all
}

func atLeast(size int, class func(byte) bool) matcher {
	return func(s *scanner, i, body int) (int, int) {
		if end := s.run(body, size, class); end-body == size && looksRandom(s.text[body:end]) {
			return i, s.run(end, maxToken, class)
		}
		return 0, 0
	}
}

// exactly is for prefixes of letters alone, which also occur inside base64.
func exactly(size int, class func(byte) bool) matcher {
	return func(s *scanner, i, body int) (int, int) {
		end := s.run(body, size, class)
		if end-body < size || !looksRandom(s.text[body:end]) {
			return 0, 0
		}
		if after := s.peek(end); isAlphanumeric(after) || isBase64(after) && isBase64(s.peek(i-1)) {
			return 0, 0
		}
		return i, end
	}
}

// looksRandom tells a token from xxxxxxxx and from your-key-goes-here.
func looksRandom(body string) bool {
	for i := range len(body) {
		if isDigit(body[i]) || isUpper(body[i]) {
			return strings.Trim(body, "xX0-_") != ""
		}
	}
	return false
}

// gitLabToken includes the version and checksum that may follow, after dots.
func (s *scanner) gitLabToken(i, body int) (start, end int) {
	start, end = atLeast(20, isBase64URL)(s, i, body)
	for range 2 {
		if end > 0 && s.peek(end) == '.' && isAlphanumeric(s.peek(end+1)) {
			end = s.run(end+1, 16, isAlphanumeric)
		}
	}
	return start, end
}

// startsJWT is stricter than startsWord, or eyJ-eyJ-… would be scanned once for each eyJ.
func (s *scanner) startsJWT(i int) bool {
	before := s.peek(i - 1)
	return s.startsWord(i) && (before != '-' && before != '_' || !isBase64URL(s.peek(i-2)))
}

func (s *scanner) jwt(i, body int) (start, end int) {
	header := s.run(body, maxJWTPart, isBase64URL)
	if header-body < 12 || !s.has(header, ".ey") {
		return 0, 0
	}
	claims := s.run(header+1, maxJWTPart, isBase64URL)
	if s.peek(claims) != '.' {
		return 0, 0
	}
	if end = s.run(claims+1, maxJWTPart, isBase64URL); end-claims <= 16 {
		return 0, 0
	}
	return i, end
}

func (s *scanner) followsUser(i int) bool {
	start := s.runBack(i, maxUserinfo, func(c byte) bool { return c != ':' && isUserinfo(c) })
	return strings.HasSuffix(s.text[:start], "://")
}

func (s *scanner) urlPassword(_, body int) (start, end int) {
	authority := s.text[body:s.run(body, 2*maxUserinfo, isUserinfo)]
	size := strings.LastIndexByte(authority, '@')
	if size < 0 || isExample(authority[:size]) {
		return 0, 0
	}
	return body, body + size
}

func isUserinfo(c byte) bool {
	return isAlphanumeric(c) || strings.IndexByte("-._~%!$&*+=:@^", c) >= 0
}

// isExample spots what stands where a password would: a variable, a format's
// verb, stars, or a short plain word such as "postgres".
func isExample(password string) bool {
	return len(password) < 6 || password[0] == '$' || strings.Trim(password, "*xX.") == "" ||
		len(password) < 16 && !strings.ContainsAny(password, "0123456789!&*+=^@%") &&
			(password == strings.ToLower(password) || password == strings.ToUpper(password))
}

// endsAWSLabel reports whether the "ey" at i ends a name for an AWS secret key.
func (s *scanner) endsAWSLabel(i int) bool {
	if before := s.peek(i - 1); before != 'k' && before != 'K' {
		return false
	}
	for _, label := range [...]string{"secret_access_k", "secret-access-k", "secret access k", "secretaccessk", "aws_secret_k", "awssecretk"} {
		if strings.EqualFold(s.text[max(i-len(label), 0):i], label) {
			return true
		}
	}
	return false
}

func (s *scanner) awsSecret(_, body int) (start, end int) {
	start = s.run(body, 32, func(c byte) bool { return strings.IndexByte(" \t=:>\"'`\\],", c) >= 0 })
	end = s.run(start, 40, isBase64)
	if start == body || end-start < 40 || isBase64(s.peek(end)) || !looksRandom(s.text[start:end]) {
		return 0, 0
	}
	return start, end
}
