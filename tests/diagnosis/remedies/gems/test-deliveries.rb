require "mail"
Mail.defaults { delivery_method :test }
step(every: 5) { |number| Mail.deliver(from: "a@shop.invalid", to: "b@shop.invalid", body: "order #{number}") }
