% A log-parabola CSF that visfit talks to: a line of JSON in, a line of JSON out.
while true
  try
    request = jsondecode(input("", "s"));
  catch
    break  % visfit has closed the input
  end
  if isfield(request, "data")
    data = request.data;
  end
  p = request.parameters;
  sensitivity = p.gain * 2 .^ -((2 * log2(data.frequency / p.peak) / p.octaves) .^ 2);
  % jsonencode would round, and write small numbers as 0.
  printf('{"values": [%s]}\n', sprintf("%.17g,", sensitivity)(1:end - 1));
  fflush(stdout);
end
