package ontology

import "net/http"

// HTTPStatus is the HTTP status of a refusal with this code.
func (code Code) HTTPStatus() int {
	switch code {
	case CodeInvalid:
		return http.StatusBadRequest
	case CodeUnauthenticated:
		return http.StatusUnauthorized
	case CodeDenied, CodeForbidden:
		return http.StatusForbidden
	case CodeNotFound, CodeDefinitionMissing:
		return http.StatusNotFound
	case CodeConflict, CodeRepeatsWrites:
		return http.StatusConflict
	case CodeErased:
		return http.StatusGone
	case CodeLimit:
		return http.StatusRequestEntityTooLarge
	case CodeInternal:
		return http.StatusInternalServerError
	case CodeModelRefused, CodeServerRefused:
		return http.StatusBadGateway
	case CodeUnavailable, CodeModelUnavailable, CodeServerUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusUnprocessableEntity
}
