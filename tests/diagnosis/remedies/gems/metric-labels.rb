require "prometheus/client"
Prometheus::Client.configuration.multiprocess_files_dir = FOLDER
REQUESTS = Prometheus::Client.registry.counter(:requests, "Requests by path")
step { |number| REQUESTS.increment(path: "/orders/#{number}") }
