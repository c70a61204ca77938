// Package signedhttp carries envelopes over HTTP: [NewTransport] signs each
// request, and [NewHandler] lets through only those that verify.
//
// An envelope covers one string of bytes. Were that just the body, a request
// signed for one route would be valid on every other. So by default it is
//
//	method, path, query, Content-Type, Content-Encoding, body
//
// with each but the body behind its length in four big-endian bytes. The path
// and the query are as sent, and an absent header is empty.
//
// [WithHeaders] puts further headers before the body. First comes their number,
// in four big-endian bytes. Then, in order of their lower-case names and each
// behind its length, comes "name:value", or "name" for one that is absent.
// Every value is trimmed, and a request that repeats a signed header is refused.
//
// A body can contain all those bytes too, so each form signs for an audience of
// its own. The default form adds "..http1" to it, and further headers add
// "..http2". [BodyOnly] adds nothing, and refuses an audience that has either.
//
// No other header is signed, and neither is the response: use TLS.
package signedhttp

// The headers that carry an envelope and its signature.
const (
	EnvelopeHeader  = "Pilot-Envelope"
	SignatureHeader = "Pilot-Signature"
)

const defaultMaxBody = 1 << 20
