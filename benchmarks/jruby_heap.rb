# frozen_string_literal: true

# jruby -J-Xmx2g jruby_heap.rb ORDERS OUT.hprof
# Fills a heap with orders and dumps it. 363,000 orders make about 700 MB.
require "java"

module Shop
  ORDERS = {}
  Line = Struct.new(:sku, :cents)

  class Order
    def initialize(number)
      @number = number
      @note = "Order #{number} ".ljust(240, ".")
      @lines = Array.new(2) { |place| Line.new("sku-#{number}-#{place}", 500 + number % 9000) }
      @options = { gift: number.odd?, weight: number / 7.0 }
    end
  end
end

abort "usage: jruby jruby_heap.rb ORDERS OUT.hprof" unless ARGV.size == 2
Integer(ARGV[0]).times { |number| Shop::ORDERS["order-#{number}"] = Shop::Order.new(number) }

java.lang.management.ManagementFactory.getPlatformMBeanServer.invoke(
  javax.management.ObjectName.new("com.sun.management:type=HotSpotDiagnostic"), "dumpHeap",
  [ARGV[1], true].to_java, %w[java.lang.String boolean].to_java(:string)
)
