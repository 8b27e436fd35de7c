require "webmock"
WebMock.enable!
WebMock::API.stub_request(:get, /shop.invalid/)
step { |number| Net::HTTP.get("shop.invalid", "/orders/#{number}") }
