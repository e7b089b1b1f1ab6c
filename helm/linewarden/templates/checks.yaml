{{- /* What the schema cannot say. */ -}}
{{- $v := .Values -}}
{{- range $path, $pair := dict
  "gateway.minReplicas" (list $v.gateway.minReplicas $v.gateway.maxReplicas)
  "ray.minReplicas" (list $v.ray.minReplicas $v.ray.maxReplicas)
  "ray.workers.min" (list $v.ray.workers.min $v.ray.workers.max)
-}}
{{- if gt (int (first $pair)) (int (last $pair)) }}{{ fail (print $path " is above its maximum") }}{{ end -}}
{{- end -}}

{{- /* Each worker keeps one of its `cpus` for an aggregator and an archiver. */ -}}
{{- $each := div (sub $v.ray.workers.cpus 1) 2 -}}
{{- if eq $v.device "gpu" }}{{ $each = min $each 4 }}{{ end -}}
{{- if gt (int $v.ray.minReplicas) (mul $each $v.ray.workers.max) -}}
{{- fail "ray.minReplicas do not fit in the workers: raise ray.workers.max or ray.workers.cpus" -}}
{{- end -}}

{{- range $line, $number := $v.queue.lines -}}
{{- if and (not $v.queue.externalSecret) (ge (int $number) (int $v.queue.count)) -}}
{{- fail (printf "queue.lines puts %s on queue %v, but they count from 0 and queue.count is %v" $line $number $v.queue.count) -}}
{{- end -}}
{{- end -}}

{{- if and $v.queue.externalSecret (eq $v.queue.externalSecret $v.ledger.externalSecret) -}}
{{- fail "queue.externalSecret and ledger.externalSecret must name different servers" -}}
{{- end -}}
{{- if ne (empty $v.archive.external.url) (empty $v.archive.external.secret) -}}
{{- fail "archive.external needs both its url and its secret" -}}
{{- end -}}
{{- if and $v.tls.clientSecret (not $v.tls.enabled) -}}
{{- fail "tls.clientSecret needs tls.enabled" -}}
{{- end -}}
{{- if and $v.networkPolicy.enabled (not $v.networkPolicy.egress) (or $v.queue.externalSecret $v.ledger.externalSecret $v.archive.external.url) -}}
{{- fail "external servers need rules in networkPolicy.egress, or no pod could reach them" -}}
{{- end -}}
