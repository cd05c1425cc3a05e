# The stock 20 reads a second add up to 50 ms to every step.
history.transferProcessorMaxPollRPS: [{value: 2000}]
system.enableActivityEagerExecution: [{value: true}]
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]
frontend.enableServerVersionCheck: [{value: false}]
