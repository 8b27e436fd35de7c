require "rspec/mocks/standalone"
module Gateway
  def self.charge(_order) = nil
end
allow(Gateway).to receive(:charge)
step { |number| Gateway.charge("order #{number} " * 20) }
