package delivery

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

func withTraceparent(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// startSpan continues the emit's trace, or links a batch to those of its members, and passes it on in header.
func (e *Engine) startSpan(ctx context.Context, t *target, r request, header http.Header) trace.Span {
	var links []trace.Link
	for _, traceparent := range r.links {
		if traceparent != "" {
			links = append(links, trace.LinkFromContext(withTraceparent(ctx, traceparent)))
		}
	}
	ctx, span := e.tracer.Start(withTraceparent(ctx, r.traceparent), "ferry.attempt",
		trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(links...), trace.WithAttributes(
			attribute.String("ferry.tenant", t.Tenant), attribute.String("ferry.endpoint_id", t.ID),
			attribute.String("ferry.event_id", r.id), attribute.String("ferry.event_type", r.eventType),
			attribute.Int("ferry.attempt", r.number), attribute.String("server.address", t.url.Hostname())))
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	return span
}

func endSpan(span trace.Span, o outcome) {
	if o.StatusCode != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", o.StatusCode))
	}
	if o.class != success {
		span.SetStatus(codes.Error, o.Error)
	}
	span.End()
}
